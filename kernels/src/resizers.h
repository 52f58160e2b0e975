#ifndef MIRRORFEED_KERNELS_SRC_RESIZERS_H_
#define MIRRORFEED_KERNELS_SRC_RESIZERS_H_

#include <cstddef>
#include <cstdint>
#include <memory>

#include "kernels/interface/reframe.h"

namespace mirrorfeed::internal {

// A source whose first pixel is that of the framing's window. The window may
// start outside the memory, so this holds an offset, and no pointer to there.
struct WindowPixels {
  const std::byte* At(int64_t y, int64_t x) const {
    return pixels.data + (origin + y * pixels.pitch + x * pixel_bytes);
  }

  Pixels pixels;
  int64_t origin;
  int64_t pixel_bytes;
};

std::unique_ptr<Reframer> MakeBilinearResizer(const WindowPixels& source,
                                              DType dtype, int64_t channels,
                                              const Framing& framing);

int64_t BicubicRoomBytes(int64_t pixel_bytes, const Framing& framing);
std::unique_ptr<Reframer> MakeBicubicResizer(const WindowPixels& source,
                                             DType dtype, int64_t channels,
                                             const Framing& framing,
                                             std::byte* room);

// Calls `make` with a zero of a dtype that CanInterpolate.
template <typename Make>
std::unique_ptr<Reframer> ForInterpolated(DType dtype, Make make) {
  if (dtype == DType::kUInt8) return make(uint8_t{});
  if (dtype == DType::kUInt16) return make(uint16_t{});
  return make(float{});
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_SRC_RESIZERS_H_
