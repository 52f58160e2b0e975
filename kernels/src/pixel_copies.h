#ifndef MIRRORFEED_KERNELS_SRC_PIXEL_COPIES_H_
#define MIRRORFEED_KERNELS_SRC_PIXEL_COPIES_H_

#include <cstdint>
#include <type_traits>

namespace mirrorfeed::internal {

// Calls `visit` with the size of a pixel, as a constant if it is a usual one,
// so that a copy of it is a move or two.
template <typename Visitor>
void WithPixelBytes(int64_t bytes, Visitor visit) {
  // clang-format off
  switch (bytes) {
    case 1:  return visit(std::integral_constant<int64_t, 1>());
    case 2:  return visit(std::integral_constant<int64_t, 2>());
    case 3:  return visit(std::integral_constant<int64_t, 3>());
    case 4:  return visit(std::integral_constant<int64_t, 4>());
    default: return visit(bytes);
  }
  // clang-format on
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_SRC_PIXEL_COPIES_H_
