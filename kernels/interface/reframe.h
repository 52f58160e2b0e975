#ifndef MIRRORFEED_KERNELS_REFRAME_H_
#define MIRRORFEED_KERNELS_REFRAME_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/interface/framing.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// Only these may be resampled; any may be cropped and mirrored.
constexpr bool CanResample(DType dtype) {
  return dtype == DType::kUInt8 || dtype == DType::kUInt16 ||
         dtype == DType::kFloat32;
}

// Makes the rows of a framed image on the CPU. It reads no pixel outside the
// framing's Source.
class Reframer {
 public:
  Reframer(Pixels source, DType dtype, int64_t channels,
           const Framing& framing);

  // Returns the row: in the source if it lies there as it is, or else at
  // `room`.
  const std::byte* Row(int32_t y, std::byte* room);

 private:
  template <typename T>
  void Resample(int32_t y, T* out);

  const DType dtype_;
  const int64_t channels_;
  const Framing framing_;
  const Extent source_columns_;
  // From the first of those columns on.
  const Pixels source_;
  // Where the taps of each pixel lie in `sums_`.
  std::vector<Extent> columns_;
  // For each column, as many as any has: those beyond its own are zeros.
  int32_t max_taps_ = 0;
  std::vector<float> weights_;
  // A row, after the pass down the columns and after that along it.
  std::vector<float> sums_;
  std::vector<float> results_;
};

// Deals the values of `count` pixels out to a plane for each channel. The
// planes lie `plane_values` apart.
void SplitChannels(const std::byte* pixels, int64_t count, int64_t channels,
                   int64_t value_bytes, int64_t plane_values, std::byte* out);

// Replaces each value of `count` uint8 pixels by its entry in `levels`, which
// is by level and then channel. With `plane_values` it splits them too.
void LookUpLevels(const std::byte* pixels, int64_t count, int64_t channels,
                  const std::byte* levels, int64_t value_bytes,
                  int64_t plane_values, std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_REFRAME_H_
