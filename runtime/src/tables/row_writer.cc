#include "runtime/src/tables/row_writer.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kBytesToInitialize = 8192;

}  // namespace

OutputRules::OutputRules(LayoutPtr output, const ElementSpec& input)
    : layout(std::move(output)),
      initial(layout->field_count()),
      elements_to_initialize(kBytesToInitialize / (layout->total_bytes() + 1) +
                             1) {
  for (size_t field = 0; field < initial.size(); ++field) {
    const FieldSpec& spec = layout->spec()[field];
    const auto namesake = std::ranges::find(input, spec.name, &FieldSpec::name);
    const bool has_namesake = namesake != input.end();
    if (IsDynamic(spec.shape)) {
      // A new list may well be empty, but an input's values would be lost.
      if (has_namesake && namesake->shape.value_count() != 0)
        required.push_back(field);
    } else if (has_namesake && *namesake == spec) {
      initial[field] = namesake - input.begin();
    } else if (spec.shape.value_count() > 0) {
      required.push_back(field);
    }
  }
}

ElementWriter RowWriter::All() {
  Initialize(count_);
  return {layout_.spec(), out_.data(), count_, used_flags(), arena_, nullptr};
}

absl::Status RowWriter::NotWritten(size_t field) const {
  return InvalidArgument("field ", layout_.spec()[field], " was not written");
}

void RowWriter::Resize(std::string_view name, const Shape& shape) {
  const size_t field = FindField(layout_.spec(), name).value();
  const FieldSpec& declared = layout_.spec()[field];
  if (!Fits(shape, declared.shape)) {
    throw absl::BadStatusOrAccess(
        InvalidArgument("field ", declared, " cannot have the shape ", shape));
  }
  if (IsDynamic(declared.shape)) MakeDynamicTensor(field, shape);
}

void RowWriter::Initialize(int64_t count) {
  for (size_t field = 0; field < out_.size(); ++field) {
    const int64_t offset = initialized_ * layout_.bytes(field);
    const int64_t bytes = count * layout_.bytes(field);
    if (const std::optional<size_t> input = rules_.initial[field]) {
      std::copy_n(in_[*input] + offset, bytes, out_[field] + offset);
    } else {
      std::fill_n(out_[field] + offset, bytes, std::byte{0});
    }
  }
  initialized_ += count;
}

void RowWriter::EmptyDynamicTensors() {
  for (size_t field = 0; field < shapes_.size(); ++field) {
    Shape shape = layout_.spec()[field].shape;
    if (!IsDynamic(shape)) continue;
    std::ranges::replace(shape, kUnknownDim, 0);
    MakeDynamicTensor(field, shape);
  }
}

void RowWriter::MakeDynamicTensor(size_t field, const Shape& shape) {
  const DynamicTensor tensor =
      DynamicTensor::Make(shapes_[field].dtype, shape, arena_);
  std::memset(tensor.bytes(), 0, tensor.byte_size());
  AsDynamicTensors(out_[field])[position_] = tensor;
  shapes_[field].shape = shape;
  current_[field] = tensor.bytes();
}

}  // namespace mirrorfeed::internal
