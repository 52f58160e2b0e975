#include "kernels/interface/blur.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <vector>

#include "kernels/interface/border.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {
namespace {

// From the centre outwards, without those that are too small to show.
std::vector<float> GaussianWeights(int64_t side, double sigma) {
  constexpr double kLeastHeight = 1e-6;
  std::vector<double> heights = {1};
  double total = 1;
  for (int64_t i = 1; i <= side / 2; ++i) {
    const double distance = static_cast<double>(i) / sigma;
    const double height = std::exp(-distance * distance / 2);
    if (height < kLeastHeight) break;
    total += 2 * heights.emplace_back(height);
  }
  std::vector<float> weights;
  weights.reserve(heights.size());
  for (const double height : heights)
    weights.push_back(static_cast<float>(height / total));
  return weights;
}

// `line(i)` lies `i` places from the centre.
template <typename Line>
void SumAround(Line line, const std::vector<float>& weights, int64_t count,
               float* __restrict sums) {
  const auto* const centre = line(0);
  for (int64_t at = 0; at < count; ++at)
    sums[at] = weights[0] * static_cast<float>(centre[at]);
  for (int64_t i = 1; i < std::ssize(weights); ++i) {
    const auto* const before = line(-i);
    const auto* const after = line(i);
    const float weight = weights[i];
    for (int64_t at = 0; at < count; ++at)
      sums[at] += weight * static_cast<float>(before[at] + after[at]);
  }
}

}  // namespace

void BlurGaussian(ByteImage image, int64_t kernel_height, int64_t kernel_width,
                  double sigma, uint8_t* out) {
  const PixelGrid grid = image.grid;
  const int64_t pitch = grid.width * grid.channels;
  const std::vector<float> down = GaussianWeights(kernel_height, sigma);
  const std::vector<float> along = GaussianWeights(kernel_width, sigma);
  const int64_t margin = std::ssize(along) - 1;
  std::vector<float> padded(pitch + 2 * margin * grid.channels);
  std::vector<float> results(pitch);
  float* const row = padded.data() + margin * grid.channels;
  const auto reflect = [&](int64_t x) {
    std::copy_n(row + PixelAt(x, grid.width, Border::kReflect) * grid.channels,
                grid.channels, row + x * grid.channels);
  };
  for (int64_t y = 0; y < grid.height; ++y) {
    RunWidest([=, &down, &along, sums = results.data()] {
      SumAround(
          [=](int64_t i) {
            return image.values +
                   PixelAt(y + i, grid.height, Border::kReflect) * pitch;
          },
          down, pitch, row);
      for (int64_t i = 1; i <= margin; ++i) {
        reflect(-i);
        reflect(grid.width - 1 + i);
      }
      SumAround([=](int64_t i) { return row + i * grid.channels; }, along,
                pitch, sums);
      uint8_t* __restrict const to = out + y * pitch;
      for (int64_t at = 0; at < pitch; ++at)
        to[at] = RoundSum<uint8_t>(sums[at]);
    });
  }
}

}  // namespace mirrorfeed::internal
