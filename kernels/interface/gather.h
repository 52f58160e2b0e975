// The CPU loops that move rows.

#ifndef MIRRORFEED_KERNELS_GATHER_H_
#define MIRRORFEED_KERNELS_GATHER_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace mirrorfeed::internal {

// Rows of `row_bytes` that start `stride` bytes apart, at any alignment.
struct StridedRows {
  const std::byte* base = nullptr;
  int64_t stride = 0;
  int64_t row_bytes = 0;

  const std::byte* operator[](int64_t row) const { return base + row * stride; }
};

// Copies the listed rows to `out`, one after another.
void GatherRows(const StridedRows& source, std::span<const int64_t> rows,
                std::byte* out);

// Copies the values of an array of `shape` to `out` in row-major order. In
// `in`, neighbours along axis k lie `strides[k]` bytes apart.
void GatherStrided(const std::byte* in, std::span<const int64_t> shape,
                   std::span<const int64_t> strides, int64_t value_bytes,
                   std::byte* out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_GATHER_H_
