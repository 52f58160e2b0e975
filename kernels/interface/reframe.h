#ifndef MIRRORFEED_KERNELS_REFRAME_H_
#define MIRRORFEED_KERNELS_REFRAME_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/interface/framing.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// Only these may be interpolated; any may be cropped, mirrored, and resized by
// Filter::kNearest.
constexpr bool CanInterpolate(DType dtype) {
  return dtype == DType::kUInt8 || dtype == DType::kUInt16 ||
         dtype == DType::kFloat32;
}

// Makes the rows of a framed image on the CPU. It reads no pixel outside the
// framing's Source.
class Reframer {
 public:
  // The memory that one needs beside its own.
  static int64_t RoomBytes(DType dtype, int64_t channels,
                           const Framing& framing);
  static std::unique_ptr<Reframer> Make(Pixels source, DType dtype,
                                        int64_t channels,
                                        const Framing& framing,
                                        std::byte* room);

  virtual ~Reframer() = default;

  // Returns the row: in the source if it lies there as it is, or else at
  // `out`.
  virtual const std::byte* Row(int32_t y, std::byte* out) = 0;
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
