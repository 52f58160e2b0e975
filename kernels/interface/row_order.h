// Which rows to read, and in what order.

#ifndef MIRRORFEED_KERNELS_ROW_ORDER_H_
#define MIRRORFEED_KERNELS_ROW_ORDER_H_

#include <cstdint>

#include "kernels/interface/host_device.h"
#include "kernels/interface/permutation.h"

namespace mirrorfeed::internal {

// start, start + step, start + 2 × step, …
struct Progression {
  int64_t start = 0;
  int64_t step = 1;

  MF_HOST_DEVICE int64_t operator[](int64_t i) const {
    return start + i * step;
  }
  bool operator==(const Progression&) const = default;

  // Writes the first `count` values, which wrap around.
  void Expand(int64_t count, int64_t* values) const;
};

// `count` evenly spaced positions, which are rows themselves or are looked up
// in a list or a permutation. Every kind is sliced in constant time. A plain
// value that owns nothing, and that a GPU can read.
struct RowOrder {
  int64_t count = 0;
  Progression positions = {};
  const int64_t* list = nullptr;
  Permutation permutation = {};
  Progression permuted_rows = {};  // What `permutation` rearranges.

  static RowOrder Run(int64_t first, int64_t count) {
    return {.count = count, .positions = {.start = first}};
  }
  static RowOrder List(const int64_t* rows, int64_t count) {
    return {.count = count, .list = rows};
  }

  // Whether `positions` are the rows.
  bool is_progression() const { return list == nullptr && permutation.empty(); }
  // Whether the rows are neighbours, in order.
  bool is_run() const {
    return count <= 1 || (is_progression() && positions.step == 1);
  }

  MF_HOST_DEVICE int64_t operator[](int64_t i) const {
    const int64_t position = positions[i];
    if (list != nullptr) return list[position];
    if (permutation.empty()) return position;
    return permuted_rows[permutation(position)];
  }

  // `length` of these rows: that at `first`, and every `step`-th after it.
  RowOrder Slice(int64_t first, int64_t length, int64_t step = 1) const {
    RowOrder slice = *this;
    slice.count = length;
    slice.positions = {positions[first],
                       length > 1 ? positions.step * step : 1};
    return slice;
  }

  // Writes all `count` rows to `rows`.
  void Expand(int64_t* rows) const;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_ROW_ORDER_H_
