#include "formats/src/columns/column_field.h"

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <map>
#include <set>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/strings/cord.h"
#include "base/interface/errors.h"
#include "formats/src/columns/values.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/tables/dynamic_tensor.h"

namespace mirrorfeed::internal {
namespace {

constexpr char kMissingValue[] = "mirrorfeed/missing_value";
constexpr char kRefusal[] = "mirrorfeed/refused_column";

absl::Status MissingValue(std::string_view what) {
  absl::Status error =
      InvalidArgument(what, " is missing, and the column has no `default`");
  error.SetPayload(kMissingValue, absl::Cord());
  return error;
}

std::string TextOfValue(const ColumnValue& value) {
  return std::visit(
      []<typename T>(const T& each) {
        if constexpr (std::is_same_v<T, std::string>) {
          return each;
        } else {
          return NumberText(each);
        }
      },
      value);
}

absl::StatusOr<Tensor> TensorOfTexts(std::vector<std::string> texts,
                                     DType dtype) {
  const Shape shape = {std::ssize(texts)};
  if (dtype == DType::kString) return Tensor::Own(std::move(texts), shape);
  return Tensor::Create(dtype, shape, [&](const MutableTensorView& out) {
    for (size_t i = 0; i < texts.size(); ++i) {
      // YAML writes .nan and .inf.
      std::string& text = texts[i];
      if (text == ".nan" || text.ends_with(".inf"))
        text.erase(text.size() - 4, 1);
      if (!ParserOf(dtype)(text, out.bytes() + i * DTypeSize(dtype)))
        return Annotate("its default", NotAValue(text, dtype));
    }
    return absl::OkStatus();
  });
}

absl::Status CheckConvertible(const StoredColumn& stored, DType dtype) {
  if (stored.is_guessed) return absl::OkStatus();
  if (!stored.refusal.empty())
    return InvalidArgument("it is ", stored.refusal, ", which no field can be");
  if (!stored.dtype ||
      (stored.dtype == DType::kString) == (dtype == DType::kString))
    return absl::OkStatus();
  return InvalidArgument(
      "it is ", stored.TypeText(), ", which cannot be read as ", dtype,
      dtype != DType::kString ? "; read it as it is, and use parse_number"
                              : "");
}

absl::Status CheckRank(const StoredColumn& stored, const Shape& shape) {
  const size_t rank = stored.is_flat_tensor ? 1 : stored.shape.size();
  if (stored.is_guessed || rank == shape.size() ||
      (rank == 1 && !shape.empty()) || (rank == 0 && !stored.dtype))
    return absl::OkStatus();
  return InvalidArgument("it is ", stored.TypeText(),
                         ", which cannot have the shape ", shape);
}

}  // namespace

std::string StoredColumn::TypeText() const {
  if (!refusal.empty()) return refusal;
  const std::string values =
      !unit.empty() ? unit : std::string(dtype ? DTypeName(*dtype) : "null");
  return shape.empty() ? values : Concat(values, shape);
}

absl::StatusOr<Columns> SelectColumns(std::span<const StoredColumn> stored,
                                      const Columns& columns) {
  if (stored.size() > kMaxColumns)
    return InvalidArgument("it has over ", kMaxColumns,
                           " columns, which is the limit");
  Columns selected;
  std::vector<std::string> names;
  std::set<std::string_view> known;
  for (const StoredColumn& each : stored) {
    if (known.insert(each.name).second) names.push_back(each.name);
  }
  if (columns.empty()) {
    for (const std::string& name : names)
      selected.push_back({.name = name, .from = name});
  }
  for (Column column : columns) {
    const std::string from = column.from.value_or(column.name);
    const std::string field = column.name;
    if (known.contains(from)) {
      selected.push_back(std::move(column));
      selected.back().from = from;
      continue;
    }
    const size_t before = selected.size();
    for (const std::string& name : names) {
      if (!name.starts_with(from + ".")) continue;
      column.name = field + name.substr(from.size());
      column.from = name;
      selected.push_back(column);
    }
    if (selected.size() == before) return UnknownName("column", from, names);
  }
  if (selected.empty()) return InvalidArgument("it has no columns");
  return selected;
}

absl::Status MarkUnskippable(absl::Status error) {
  return error.ok() ? error : AsStorageFailure(std::move(error));
}

bool IsMissingValue(const absl::Status& error) {
  return error.GetPayload(kMissingValue).has_value();
}

bool IsRefusal(const absl::Status& error) {
  return error.GetPayload(kRefusal).has_value();
}

absl::StatusOr<ColumnField> ColumnField::Make(const Column& column,
                                              const StoredColumn& stored) {
  ColumnField field;
  field.spec_ = {column.name,
                 column.dtype.value_or(stored.dtype.value_or(DType::kString)),
                 column.shape.value_or(stored.shape)};
  field.from_ = stored.name;
  field.stored_ = stored;
  field.has_own_dtype_ = column.dtype.has_value();
  field.has_own_shape_ = column.shape.has_value();
  const auto& [name, dtype, shape] = field.spec_;
  MF_RETURN_IF_ERROR(CheckConvertible(stored, dtype));
  if (!column.dtype && !stored.dtype) {
    return InvalidArgument(
        "it has ", stored.refusal.empty() ? "only nulls" : stored.refusal,
        stored.is_guessed && stored.refusal.empty()
            ? " at the start of the file"
            : "",
        ", so give it a `dtype`");
  }
  if (IsComplex(dtype)) return InvalidArgument("no column holds ", dtype);
  if (std::ranges::any_of(shape, [](int64_t dim) { return dim < kUnknownDim; }))
    return InvalidArgument("each dimension of its shape must be -1 or more");
  MF_RETURN_IF_ERROR(CheckRank(stored, shape));
  if (!column.shape && !shape.empty() && !shape.Row().is_known()) {
    return InvalidArgument(
        "it is a list of lists, ", stored.TypeText(),
        ", which no field can be unless they have one length; if they do, "
        "give it a `shape`");
  }
  field.bytes_ = FieldBytes(dtype, shape);
  field.parser_ = ParserOf(dtype);
  MF_RETURN_IF_ERROR(field.ReadDefaults(column));
  return field;
}

ColumnField ColumnField::Refused(const Column& column,
                                 const absl::Status& refusal) {
  ColumnField field;
  field.spec_ = {column.name, DType::kString};
  field.from_ = column.from.value_or(column.name);
  field.refusal_ = MarkUnskippable(absl::InvalidArgumentError(
      Concat(refusal.message(),
             "; leave it out with `columns`, or with a `select` before any "
             "`ignore_errors`")));
  field.refusal_.SetPayload(kRefusal, absl::Cord());
  return field;
}

absl::Status ColumnField::ReadDefaults(const Column& column) {
  if (column.default_value) {
    const std::string text = TextOfValue(*column.default_value);
    MF_ASSIGN_OR_RETURN(value_, TensorOfTexts({text}, spec_.dtype));
    default_text_ = Concat(" or ", text);
  }
  if (!column.default_list) return absl::OkStatus();
  if (spec_.shape.empty())
    return InvalidArgument("its default is a list, but it is a scalar");
  std::vector<std::string> texts;
  default_text_ += " or the list";
  for (const ColumnValue& value : *column.default_list)
    default_text_ += " " + texts.emplace_back(TextOfValue(value));
  MF_ASSIGN_OR_RETURN(const Tensor list,
                      TensorOfTexts(std::move(texts), spec_.dtype));
  list_ = list;
  return Annotate("its default", ShapeFor(list.shape()).status());
}

absl::Status ColumnField::CheckAlso(const StoredColumn& stored) const {
  if (stored == stored_) return absl::OkStatus();
  MF_RETURN_IF_ERROR(CheckConvertible(stored, spec_.dtype));
  const bool is_null = !stored.dtype && stored.shape.empty();
  const bool has_type =
      has_own_dtype_ || !stored.dtype || stored.dtype == stored_.dtype;
  const bool has_unit = !stored.dtype || stored.unit == stored_.unit;
  const bool has_shape = has_own_shape_ || is_null ||
                         (stored.shape.size() == spec_.shape.size() &&
                          Fits(stored.shape, spec_.shape));
  if (has_type && has_unit && has_shape) return CheckRank(stored, spec_.shape);
  return InvalidArgument("it is ", stored.TypeText(), ", but ",
                         stored_.TypeText(), " in an earlier file",
                         !has_unit  ? ""
                         : has_type ? "; give it a `shape`"
                                    : "; give it a `dtype`");
}

absl::Status ColumnField::WriteDefault(std::byte* out, Arena& arena) const {
  if (list_) {
    MF_ASSIGN_OR_RETURN(std::byte* const values,
                        Place(list_->shape(), out, arena));
    std::copy_n(list_->bytes(), list_->byte_size(), values);
    return absl::OkStatus();
  }
  if (!value_) return MissingValue("the value");
  if (!spec_.shape.is_known()) return Place(Shape{0}, out, arena).status();
  const int64_t size = DTypeSize(spec_.dtype);
  for (int64_t i = 0; i < spec_.shape.value_count(); ++i)
    std::memcpy(out + i * size, value_->bytes(), size);
  return absl::OkStatus();
}

absl::Status ColumnField::WriteDefaultValue(std::byte* value) const {
  if (!value_)
    return MissingValue(spec_.shape.empty() ? "the value"
                                            : "a value of the list");
  std::memcpy(value, value_->bytes(), DTypeSize(spec_.dtype));
  return absl::OkStatus();
}

absl::StatusOr<std::byte*> ColumnField::Place(Dims found, std::byte* out,
                                              Arena& arena) const {
  const auto place = [&](Dims dims) {
    if (spec_.shape.is_known()) return out;
    *AsDynamicTensors(out) = DynamicTensor::Make(spec_.dtype, dims, arena);
    return AsDynamicTensors(out)->bytes();
  };
  if (found.size() == spec_.shape.size() && Fits(found, spec_.shape))
    return place(found);
  MF_ASSIGN_OR_RETURN(const Shape shape, ShapeFor(found));
  return place(shape);
}

// A flat list may fill any shape, as the tensors of Arrow and NumPy do.
absl::StatusOr<Shape> ColumnField::ShapeFor(Dims found) const {
  Shape shape = spec_.shape;
  const int64_t count = Shape(found).value_count();
  const auto unknown = std::ranges::count(shape, kUnknownDim);
  if (!shape.empty() && (count == 0 || (found.size() == 1 && unknown <= 1))) {
    Shape known = shape;
    std::ranges::replace(known, kUnknownDim, 1);
    std::ranges::replace(shape, kUnknownDim,
                         count / std::max<int64_t>(known.value_count(), 1));
    if (shape.value_count() == count) return shape;
  }
  return InvalidArgument(found.empty()
                             ? "it is one value"
                             : Concat("it has the shape ", Shape(found)),
                         ", but the field has the shape ", spec_.shape);
}

absl::Status ColumnField::WithName(const absl::Status& error) const {
  return Annotate(Concat("column '", Printable(from_), "'"), error);
}

std::string ColumnField::Signature() const {
  return Concat(spec_, " from ", from_, default_text_);
}

absl::StatusOr<std::vector<ColumnField>> MakeFields(
    const Columns& selected, std::span<const StoredColumn> stored,
    bool are_named, const std::string& place) {
  std::multimap<std::string_view, const StoredColumn*> by_name;
  for (const StoredColumn& each : stored) by_name.emplace(each.name, &each);
  std::vector<ColumnField> fields;
  for (const Column& column : selected) {
    const std::string from = column.from.value_or(column.name);
    absl::StatusOr<ColumnField> field =
        by_name.count(from) > 1
            ? InvalidArgument("several columns have this name")
            : ColumnField::Make(column, *by_name.find(from)->second);
    field = Annotate(Concat(place, ": column '", Printable(from), "'"),
                     std::move(field));
    if (!field.ok() && are_named) return field.status();
    fields.push_back(field.ok() ? *std::move(field)
                                : ColumnField::Refused(column, field.status()));
  }
  return fields;
}

ElementSpec SpecOf(std::span<const ColumnField> fields) {
  ElementSpec spec;
  for (const ColumnField& field : fields) spec.push_back(field.spec());
  return spec;
}

std::vector<std::string> TextFieldsOf(std::span<const ColumnField> fields) {
  std::vector<std::string> names;
  for (const ColumnField& field : fields) {
    if (field.is_text()) names.push_back(field.spec().name);
  }
  return names;
}

std::string SignatureOf(std::span<const ColumnField> fields) {
  std::string text;
  for (const ColumnField& field : fields) text += "; " + field.Signature();
  return text;
}

absl::Status CheckNotRefused(std::span<const ColumnField> fields, Outputs out) {
  for (size_t i = 0; i < fields.size(); ++i) {
    if (out[i] != nullptr && !fields[i].refusal().ok())
      return fields[i].refusal();
  }
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
