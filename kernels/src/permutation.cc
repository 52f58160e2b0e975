#include "kernels/interface/permutation.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "base/interface/arithmetic.h"
#include "kernels/interface/simd.h"

namespace mirrorfeed::internal {

Permutation::Permutation(int64_t size, uint64_t key)
    : size_(size),
      key_low_(static_cast<uint32_t>(key)),
      key_high_(static_cast<uint32_t>(key >> 32)) {
  const auto bits = static_cast<uint32_t>(std::bit_width(size_ - 1));
  column_bits_ = std::max(1U, (bits + 1) / 2);
  rows_ = static_cast<uint32_t>(CeilDivide(size, int64_t{1} << column_bits_));
  // A round of a small grid draws few bits, so it takes more of them to mix.
  rounds_ = bits <= 12 ? 12 : 4;
}

void Permutation::Apply(std::span<int64_t> positions) const {
  RunWidest([self = *this, positions] {
    constexpr size_t kLanes = 128;
    std::array<uint32_t, kLanes> rows;
    std::array<uint32_t, kLanes> columns;
    for (size_t start = 0; start < positions.size(); start += kLanes) {
      const size_t count = std::min(kLanes, positions.size() - start);
      int64_t* const tile = positions.data() + start;
      for (size_t i = 0; i < count; ++i) {
        rows[i] = self.Row(tile[i]);
        columns[i] = self.Column(tile[i]);
      }
      for (uint32_t round = 0; round < self.rounds_; ++round) {
        // Short loops let the CPU overlap more of their multiplications.
        for (size_t i = 0; i < count; ++i)
          columns[i] = self.MoveColumn(round, rows[i], columns[i]);
        if (self.rows_ <= kFewRows) {
          for (size_t i = 0; i < count; ++i)
            rows[i] = self.MoveRow<true>(round, rows[i], columns[i]);
        } else {
          for (size_t i = 0; i < count; ++i)
            rows[i] = self.MoveRow(round, rows[i], columns[i]);
        }
      }
      uint32_t in_last_row = 0;
      for (size_t i = 0; i < count; ++i) {
        tile[i] = static_cast<int64_t>(self.Index(rows[i], columns[i]));
        in_last_row |= static_cast<uint32_t>(rows[i] == self.rows_ - 1);
      }
      // Only that row of the grid can overshoot.
      for (size_t i = 0; i < count && in_last_row != 0; ++i) {
        if (std::cmp_greater_equal(tile[i], self.size_))
          tile[i] = self(tile[i]);
      }
    }
  });
}

}  // namespace mirrorfeed::internal
