#include "kernels/src/row_order.h"

#include "kernels/src/simd.h"

namespace mirrorfeed::internal {

void RowOrder::Expand(int64_t* rows) const {
  const int64_t length = count;
  if (list != nullptr) {
    const Progression at = positions;
    for (int64_t i = 0; i < length; ++i) rows[i] = list[at[i]];
    return;
  }
  RunVectorized([at = positions, rows, length] {
    for (int64_t i = 0; i < length; ++i) rows[i] = at[i];
  });
  if (permutation.empty()) return;
  permutation.Apply({rows, rows + length});
  const Progression permuted = permuted_rows;
  for (int64_t i = 0; i < length; ++i) rows[i] = permuted[rows[i]];
}

}  // namespace mirrorfeed::internal
