#include "kernels/interface/mixing.h"

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {

void MixImages(const Mixing& mixing, const PixelGrid& grid, DType dtype,
               const std::byte* own, const std::byte* partner, std::byte* out) {
  if (mixing.blends()) {
    return VisitNumeric(dtype, [=, count = grid.value_count()]<typename T>(T) {
      if constexpr (std::is_floating_point_v<T> || kIsHalf<T> ||
                    (std::is_unsigned_v<T> && sizeof(T) <= 2)) {
        RunWidest([=] {
          const auto* const a = reinterpret_cast<const T*>(own);
          const auto* const b = reinterpret_cast<const T*>(partner);
          T* __restrict const to = reinterpret_cast<T*>(out);
          for (int64_t i = 0; i < count; ++i) to[i] = mixing.Blend(a[i], b[i]);
        });
      }
    });
  }
  const int64_t bytes = DTypeSize(dtype);
  std::memcpy(out, own, grid.value_count() * bytes);
  if (mixing.patch.empty()) return;
  const auto [rows, columns] = mixing.patch;
  const int64_t planes = grid.is_planar ? grid.channels : 1;
  for (int64_t plane = 0; plane < planes; ++plane) {
    for (int32_t y = rows.start; y < rows.end(); ++y) {
      const int64_t offset = grid.IndexOf(y, columns.start, plane) * bytes;
      std::memcpy(out + offset, partner + offset,
                  columns.length * (grid.channels / planes) * bytes);
    }
  }
}

}  // namespace mirrorfeed::internal
