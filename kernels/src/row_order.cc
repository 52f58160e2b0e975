#include "kernels/interface/row_order.h"

#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {

void RowOrder::Expand(int64_t* rows) const {
  const int64_t length = count;
  if (list != nullptr) {
    const Progression at = positions;
    for (int64_t i = 0; i < length; ++i) rows[i] = list[at[i]];
    return;
  }
  RunVectorized([at = positions, rows, length] {
    // Added up, because SIMD has no quick 64-bit product.
    auto row = static_cast<uint64_t>(at.start);
    for (int64_t i = 0; i < length; ++i, row += at.step) {
      rows[i] = static_cast<int64_t>(row);
    }
  });
  if (permutation.empty()) return;
  permutation.Apply({rows, rows + length});
  const Progression permuted = permuted_rows;
  if (permuted.start == 0 && permuted.step == 1) return;
  for (int64_t i = 0; i < length; ++i) rows[i] = permuted[rows[i]];
}

}  // namespace mirrorfeed::internal
