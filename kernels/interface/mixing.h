#ifndef MIRRORFEED_KERNELS_INTERFACE_MIXING_H_
#define MIRRORFEED_KERNELS_INTERFACE_MIXING_H_

#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "kernels/interface/convert.h"
#include "kernels/interface/host_device.h"
#include "kernels/interface/numeric.h"
#include "kernels/interface/pixels.h"
#include "mirrorfeed/dtype.h"

namespace mirrorfeed::internal {

// What an image takes from its partner. By default it takes nothing.
struct Mixing {
  MF_HOST_DEVICE bool blends() const { return weight != 1; }
  MF_HOST_DEVICE bool has_partner() const { return blends() || !patch.empty(); }

  template <typename T>
  MF_HOST_DEVICE T Blend(T own, T partner) const {
    using Real = std::conditional_t<std::is_same_v<T, double>, double, float>;
    const Real sum =
        weight * Convert<Real>(own) + (1 - weight) * Convert<Real>(partner);
    if constexpr (std::is_integral_v<T>) {
      return RoundSum<T>(sum);
    } else {
      return Convert<T>(Canonical(sum));
    }
  }

  // For MixUp: the image's own share of each value.
  float weight = 1;
  // For CutMix: the pixels that are the partner's.
  Rectangle patch = {};
};

constexpr bool CanBlend(DType dtype) {
  return IsFloat(dtype) || dtype == DType::kUInt8 || dtype == DType::kUInt16;
}

// On the CPU. The three images do not overlap.
void MixImages(const Mixing& mixing, const PixelGrid& grid, DType dtype,
               const std::byte* own, const std::byte* partner, std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_INTERFACE_MIXING_H_
