#include "bench/src/photographs.h"

#include <cmath>
#include <cstddef>

namespace mirrorfeed::bench {

std::optional<int64_t> PlaceInClass(std::span<const float> crop) {
  constexpr std::array<double, 3> kTintWeights = {-2.0 / 3, 1, -1.0 / 3};

  double tint = 0;
  bool is_blank = true;
  for (size_t i = 0; i < crop.size(); ++i) {
    const size_t channel = i % 3;
    const double level =
        crop[i] * kChannelDeviations[channel] + kChannelMeans[channel];
    if (std::isnan(level) || level < -1 || level > 256) return std::nullopt;
    tint += level * kTintWeights[channel] / (kCropSide * kCropSide);
    is_blank = is_blank && crop[i] == crop[channel];
  }
  const int64_t place =
      std::llround(tint / kTintStep + (kFilesPerClass - 1) / 2.0);
  if (is_blank || place < 0 || place >= kFilesPerClass) return std::nullopt;
  return place;
}

}  // namespace mirrorfeed::bench
