#include "kernels/interface/row_order.h"

#include <algorithm>

#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {

void Progression::Expand(int64_t count, int64_t* values) const {
  RunWidest([first = start, stride = step, values, count] {
    // Added up, because SIMD has no quick 64-bit product.
    auto value = static_cast<uint64_t>(first);
    for (int64_t i = 0; i < count; ++i, value += stride) {
      values[i] = static_cast<int64_t>(value);
    }
  });
}

void RowOrder::Expand(int64_t* rows) const {
  const int64_t length = count;
  if (list != nullptr && positions.step == 1) {
    std::copy_n(list + positions.start, length, rows);
    return;
  }
  if (list != nullptr) {
    const Progression at = positions;
    for (int64_t i = 0; i < length; ++i) rows[i] = list[at[i]];
    return;
  }
  positions.Expand(length, rows);
  if (permutation.empty()) return;
  permutation.Apply({rows, rows + length});
  const Progression permuted = permuted_rows;
  if (permuted.start == 0 && permuted.step == 1) return;
  for (int64_t i = 0; i < length; ++i) rows[i] = permuted[rows[i]];
}

}  // namespace mirrorfeed::internal
