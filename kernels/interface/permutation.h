// A keyed permutation of [0, size) that stores nothing per row, so that each
// CPU or GPU thread works out only the rows that it gathers.

#ifndef MIRRORFEED_KERNELS_PERMUTATION_H_
#define MIRRORFEED_KERNELS_PERMUTATION_H_

#include <cstdint>
#include <span>

#include "kernels/interface/host_device.h"

namespace mirrorfeed::internal {

// A Feistel network on a grid of 2^k columns and just enough rows to cover
// `size`. The grid overshoots by less than one of its rows, so a result is
// rarely out of range; when it is, the network is applied again.
class Permutation {
 public:
  // Permutes nothing.
  Permutation() = default;
  Permutation(int64_t size, uint64_t key);

  bool operator==(const Permutation&) const = default;
  MF_HOST_DEVICE bool empty() const { return size_ == 0; }

  MF_HOST_DEVICE int64_t operator()(int64_t position) const {
    auto index = static_cast<uint64_t>(position);
    do {
      uint32_t row = Row(index);
      uint32_t column = Column(index);
      for (uint32_t round = 0; round < rounds_; ++round) {
        column = MoveColumn(round, row, column);
        row = MoveRow(round, row, column);
      }
      index = Index(row, column);
    } while (index >= size_);
    return static_cast<int64_t>(index);
  }

  // The same for many positions, in place and on SIMD.
  void Apply(std::span<int64_t> positions) const;

 private:
  static constexpr uint32_t kFewRows = 1 << 16;

  MF_HOST_DEVICE static uint32_t Hash(uint32_t value, uint32_t key) {
    value = (value + key) * 0x9E3779B1U;
    return (value ^ (value >> 15)) * 0x85EBCA77U;
  }

  // Each half moves by a hash of the other, which can be undone. Only the
  // well-mixed high bits of a hash are used.
  MF_HOST_DEVICE uint32_t MoveColumn(uint32_t round, uint32_t row,
                                     uint32_t column) const {
    const uint32_t hash = Hash(row, key_low_ + round * (key_high_ | 1));
    return Column(column + (hash >> (32 - column_bits_)));
  }

  // With at most kFewRows, the same move needs no product of 64 bits, which
  // SIMD would have to shuffle between lanes.
  template <bool kHasFewRows = false>
  MF_HOST_DEVICE uint32_t MoveRow(uint32_t round, uint32_t row,
                                  uint32_t column) const {
    const uint32_t hash = Hash(column, key_high_ + round * (key_low_ | 1));
    const uint32_t move =
        kHasFewRows
            ? ((hash >> 16) * rows_ + (((hash & 0xFFFF) * rows_) >> 16)) >> 16
            : static_cast<uint32_t>((uint64_t{hash} * rows_) >> 32);
    // There are at most 2^31 rows, so whichever has wrapped is the larger.
    const uint32_t moved = row - move;
    return moved < moved + rows_ ? moved : moved + rows_;
  }

  MF_HOST_DEVICE uint32_t Row(uint64_t index) const {
    return static_cast<uint32_t>(index >> column_bits_);
  }
  MF_HOST_DEVICE uint32_t Column(uint64_t index) const {
    return static_cast<uint32_t>(index) & (~0U >> (32 - column_bits_));
  }
  MF_HOST_DEVICE uint64_t Index(uint32_t row, uint32_t column) const {
    return (uint64_t{row} << column_bits_) | column;
  }

  uint64_t size_ = 0;
  uint32_t key_low_ = 0;
  uint32_t key_high_ = 0;
  uint32_t column_bits_ = 1;
  uint32_t rows_ = 1;
  uint32_t rounds_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_PERMUTATION_H_
