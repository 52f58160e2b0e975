#ifndef MIRRORFEED_STRATEGY_DELIVERY_FLAT_SHARE_H_
#define MIRRORFEED_STRATEGY_DELIVERY_FLAT_SHARE_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "runtime/interface/tables/dynamic_tensor.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// A share of a flat field. Its size shows only once it has been written, so it
// is written as dynamic tensors or strings, which point to their values.
class FlatShare {
 public:
  FlatShare(const StepShape& shape, const LateShare& share)
      : row_(shape.row->spec()[share.field]),
        items_(share.bytes),
        count_(share.rows * shape.ItemsPerRow(share.field)),
        has_tensors_(HoldsDynamicTensors(row_.shape)) {}

  FieldSpec ValuesSpec() const {
    int64_t length = 0;
    for (int64_t i = 0; i < count_; ++i) length += ItemAt(i).length;
    if (!has_tensors_) return {row_.name, DType::kUInt8, {length}};
    const auto varying = std::find_if(row_.shape.rbegin(), row_.shape.rend(),
                                      [](int64_t dim) { return dim < 0; });
    return {row_.name, row_.dtype,
            Shape(std::span(varying.base(), row_.shape.end())).Stacked(length)};
  }

  Shape offsets_shape() const { return {count_ + 1}; }

  void Write(std::byte* values, int64_t* offsets) const {
    offsets[0] = 0;
    for (int64_t i = 0; i < count_; ++i) {
      const Item item = ItemAt(i);
      values = std::ranges::copy(item.bytes, values).out;
      offsets[i + 1] = offsets[i] + item.length;
    }
  }

 private:
  struct Item {
    int64_t length = 0;
    std::span<const std::byte> bytes;
  };

  // The rows that pad a short batch are zeros, and so empty.
  Item ItemAt(int64_t i) const {
    if (!has_tensors_) {
      const std::string_view text =
          reinterpret_cast<const std::string_view*>(items_)[i];
      return {std::ssize(text), std::as_bytes(std::span(text))};
    }
    const DynamicTensor tensor = AsDynamicTensors(items_)[i];
    if (tensor.is_null()) return {};
    return {tensor.dims()[0], std::span(tensor.bytes(), tensor.byte_size())};
  }

  const FieldSpec& row_;
  const std::byte* items_;
  int64_t count_;
  bool has_tensors_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_FLAT_SHARE_H_
