#include <algorithm>
#include <memory>
#include <span>
#include <string_view>

#include "runtime/interface/tables/dynamic_tensor.h"
#include "strategy/src/paths/paths.h"
#include "strategy/src/paths/two_pass_path.h"

namespace mirrorfeed::internal {
namespace {

// The dynamic tensors or strings that the fill has written. They point to their
// values, whose size was not known before.
class RaggedItems {
 public:
  struct Item {
    int64_t length = 0;
    std::span<const std::byte> bytes;
  };

  RaggedItems(const FilledShare& share, size_t field)
      : items_(share.bytes),
        size_(share.rows * share.shape->ItemsPerRow(field)),
        are_tensors_(
            HoldsDynamicTensors(share.shape->row->spec()[field].shape)) {}

  int64_t size() const { return size_; }
  bool are_tensors() const { return are_tensors_; }

  // The rows that pad a short batch are zeros, and so empty.
  Item operator[](int64_t i) const {
    if (!are_tensors_) {
      const std::string_view text =
          reinterpret_cast<const std::string_view*>(items_)[i];
      return {std::ssize(text), std::as_bytes(std::span(text))};
    }
    const DynamicTensor tensor = AsDynamicTensors(items_)[i];
    if (tensor.is_null()) return {};
    return {tensor.dims()[0], std::span(tensor.bytes(), tensor.byte_size())};
  }

 private:
  const std::byte* items_;
  int64_t size_;
  bool are_tensors_;
};

class RaggedPath final : public TwoPassPath {
 public:
  using TwoPassPath::TwoPassPath;

  // Only the offsets have a size that is known in advance.
  int64_t ExpectedBytes(const StepShape& shape, int64_t rows,
                        int /*core*/) const override {
    const int64_t items = SaturatingMultiply(rows, shape.ItemsPerRow(field()));
    return SaturatingMultiply(SaturatingAdd(items, 1), sizeof(int64_t));
  }

  Tensors TensorsOf(const FilledShare& share) const override {
    const RaggedItems items(share, field());
    int64_t length = 0;
    for (int64_t i = 0; i < items.size(); ++i) length += items[i].length;
    FieldSpec values = {.dtype = DType::kUInt8, .shape = {length}};
    if (items.are_tensors()) {
      const FieldSpec& row = share.shape->row->spec()[field()];
      const auto varying = std::find_if(row.shape.rbegin(), row.shape.rend(),
                                        [](int64_t dim) { return dim < 0; });
      values.dtype = row.dtype;
      values.shape =
          Shape(std::span(varying.base(), row.shape.end())).Stacked(length);
    }
    return {values, {.dtype = DType::kInt64, .shape = {items.size() + 1}}};
  }

  // A core has all of a ragged field, or none of it.
  void Write(const FilledShare& share, const Tile& /*tile*/,
             std::span<std::byte* const> out) const override {
    const RaggedItems items(share, field());
    std::byte* values = out[0];
    auto* const offsets = reinterpret_cast<int64_t*>(out[1]);
    offsets[0] = 0;
    for (int64_t i = 0; i < items.size(); ++i) {
      const RaggedItems::Item item = items[i];
      values = std::ranges::copy(item.bytes, values).out;
      offsets[i + 1] = offsets[i] + item.length;
    }
  }
};

}  // namespace

PathPtr MakeRaggedPath(size_t field, Region region) {
  return std::make_shared<RaggedPath>(field, region);
}

}  // namespace mirrorfeed::internal
