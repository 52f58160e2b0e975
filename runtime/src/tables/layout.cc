#include "runtime/src/tables/layout.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <utility>

#include "base/src/arithmetic.h"
#include "base/src/errors.h"

namespace mirrorfeed::internal {
namespace {

int64_t BytesOf(const FieldSpec& field) {
  if (!field.shape.is_known()) return 0;
  return SaturatingMultiply(field.shape.value_count(), DTypeSize(field.dtype));
}

}  // namespace

bool WantsAny(Outputs out) {
  return std::ranges::any_of(
      out, [](const std::byte* field) { return field != nullptr; });
}

LayoutPtr Layout::Make(ElementSpec spec) {
  auto layout = std::make_shared<Layout>();
  for (const FieldSpec& field : spec) {
    layout->bytes_.push_back(BytesOf(field));
    layout->total_bytes_ = SaturatingAdd(layout->total_bytes_, BytesOf(field));
  }
  layout->spec_ = std::move(spec);
  return layout;
}

FieldPointers Layout::Advanced(Outputs out, int64_t count) const {
  FieldPointers advanced(out.begin(), out.end());
  for (size_t field = 0; field < out.size(); ++field) {
    if (out[field] != nullptr) advanced[field] += count * bytes_[field];
  }
  return advanced;
}

ElementSpec StackedSpec(ElementSpec spec, int64_t rows) {
  for (FieldSpec& field : spec) field.shape = field.shape.Stacked(rows);
  return spec;
}

ElementSpec RowSpec(ElementSpec spec) {
  for (FieldSpec& field : spec) field.shape = field.shape.Row();
  return spec;
}

absl::StatusOr<int64_t> SharedFirstDim(const ElementSpec& spec) {
  const FieldSpec* known = nullptr;
  for (const FieldSpec& field : spec) {
    if (field.shape.empty()) {
      return InvalidArgument("field '", field.name,
                             "' is a scalar, which has no rows");
    }
    if (field.shape[0] == kUnknownDim) continue;
    if (known != nullptr && known->shape[0] != field.shape[0]) {
      return InvalidArgument("the fields differ in their first dimension (",
                             *known, " and ", field, ")");
    }
    known = &field;
  }
  return known != nullptr ? known->shape[0] : kUnknownDim;
}

bool IsKnown(const ElementSpec& spec) {
  return std::ranges::all_of(spec, &Shape::is_known, &FieldSpec::shape);
}

bool HasStrings(const ElementSpec& spec) {
  return std::ranges::count(spec, DType::kString, &FieldSpec::dtype) > 0;
}

absl::Status ValidateSpec(const ElementSpec& spec) {
  if (spec.empty()) return InvalidArgument("an element needs a field");
  std::set<std::string_view> names;
  for (const FieldSpec& field : spec) {
    if (!names.insert(field.name).second) {
      return InvalidArgument("two fields are named '", field.name, "'");
    }
    if (BytesOf(field) == kUnbounded) {
      return InvalidArgument("field ", field, " is larger than 2^63 bytes");
    }
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
