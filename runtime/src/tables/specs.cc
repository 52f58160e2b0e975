#include "runtime/interface/tables/specs.h"

#include <algorithm>
#include <cstdint>
#include <set>
#include <string_view>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"

namespace mirrorfeed::internal {
namespace {

// Widens `field` to cover `other`, if it can.
bool Widen(FieldSpec& field, const FieldSpec& other) {
  if (field.dtype != other.dtype || field.shape.size() != other.shape.size())
    return false;
  for (size_t axis = 0; axis < field.shape.size(); ++axis) {
    int64_t& dim = field.shape[axis];
    if (dim == other.shape[axis]) continue;
    if (dim == kRaggedDim || other.shape[axis] == kRaggedDim) return false;
    dim = kUnknownDim;
  }
  return true;
}

}  // namespace

ElementSpec StackedSpec(ElementSpec spec, int64_t rows) {
  for (FieldSpec& field : spec) field.shape = field.shape.Stacked(rows);
  return spec;
}

ElementSpec RowSpec(ElementSpec spec) {
  for (FieldSpec& field : spec) {
    field.shape = field.shape.Row();
    if (!field.shape.empty() && field.shape[0] == kRaggedDim)
      field.shape[0] = kUnknownDim;
  }
  return spec;
}

absl::StatusOr<ElementSpec> RaggedSpec(ElementSpec spec, int64_t rows) {
  for (FieldSpec& field : spec) {
    if (!IsDynamic(field.shape)) continue;
    if (!field.shape.Row().is_known()) {
      return InvalidArgument(
          "the rows of a ragged batch may differ only in their first "
          "dimension, and field ",
          field, " has another; use padded_batch");
    }
    field.shape[0] = kRaggedDim;
  }
  return StackedSpec(std::move(spec), rows);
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
  return std::ranges::none_of(spec, IsDynamic, &FieldSpec::shape);
}

bool HasRagged(const ElementSpec& spec) {
  return std::ranges::any_of(spec, IsRagged, &FieldSpec::shape);
}

bool IsIndirect(const ElementSpec& spec) {
  return std::ranges::any_of(spec, [](const FieldSpec& field) {
    return field.dtype == DType::kString || HoldsDynamicTensors(field.shape);
  });
}

absl::StatusOr<ElementSpec> CommonSpec(const ElementSpec& first,
                                       const ElementSpec& second) {
  ElementSpec common = first;
  const auto widen = [&](FieldSpec& field) {
    const auto other = std::ranges::find(second, field.name, &FieldSpec::name);
    return other != second.end() && Widen(field, *other);
  };
  if (first.size() == second.size() && std::ranges::all_of(common, widen))
    return common;
  return InvalidArgument(
      "the elements must have the same fields, dtypes and ranks, but are {",
      first, "} and {", second, "}");
}

absl::Status ValidateSpec(const ElementSpec& spec) {
  if (spec.empty()) return InvalidArgument("an element needs a field");
  std::set<std::string_view> names;
  for (const FieldSpec& field : spec) {
    if (!names.insert(field.name).second) {
      return InvalidArgument("two fields are named '", field.name, "'");
    }
    if (FieldBytes(field.dtype, field.shape) == kUnbounded) {
      return InvalidArgument("field ", field, " is larger than 2^63 bytes");
    }
  }
  return absl::OkStatus();
}

absl::Status ValidateDeclaredSpec(const ElementSpec& spec) {
  for (const FieldSpec& field : spec) {
    if (std::ranges::any_of(field.shape,
                            [](int64_t dim) { return dim < kUnknownDim; })) {
      return InvalidArgument("field '", field.name,
                             "' has a dimension below -1");
    }
  }
  return ValidateSpec(spec);
}

}  // namespace mirrorfeed::internal
