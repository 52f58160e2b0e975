#include "runtime/src/stages/padding.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/numeric.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/evaluate.h"
#include "runtime/interface/tables/batch_table.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

using GivenValue = std::variant<Number, std::string>;

absl::Status AddValue(const FieldSpec& field, const GivenValue& value,
                      Padding& padding) {
  const bool is_text = std::holds_alternative<std::string>(value);
  if (is_text != (field.dtype == DType::kString)) {
    return InvalidArgument("field ", field, " cannot be padded with ",
                           is_text ? "a string" : "a number");
  }
  padding.texts.push_back(is_text ? std::get<std::string>(value) : "");
  Cell& cell = padding.values.emplace_back();
  if (is_text) return absl::OkStatus();
  const Number number = std::get<Number>(value);
  bool fits = true;
  VisitNumeric(field.dtype, [&]<typename T>(T) {
    cell = ToCell(NumberAs<T>(number));
    if constexpr (std::is_integral_v<T>) {
      fits = std::visit(
          [&](long double exact) { return exact == NumberAs<T>(number); },
          number);
    }
  });
  // Only the rows that fill up a step would show it in a field of one shape.
  if (!fits) cell = {};
  if (fits || field.shape.is_known()) return absl::OkStatus();
  return InvalidArgument("the padding value ", NumberText(number),
                         " does not fit field ", field);
}

}  // namespace

absl::StatusOr<BatchPadder> BatchPadder::Make(const Properties& input,
                                              PaddedBatchOptions options) {
  const ElementSpec& members = input.spec;
  for (const auto& [name, value] : input.padding) {
    if (value.is_ignore_index)
      options.padding_values.emplace(name, Number(value.number()));
  }
  if (options.pad_to_multiple < 1)
    return InvalidArgument("pad_to_multiple must be at least 1");
  if (HasRagged(members))
    return InvalidArgument(
        "ragged batches cannot be padded; unbatch them first");
  for (const auto& [name, value] : options.padding_values) {
    MF_RETURN_IF_ERROR(FindField(members, name).status());
  }
  auto padding = std::make_shared<Padding>();
  for (const FieldSpec& field : members) {
    GivenValue value = options.padding_value;
    if (field.dtype == DType::kString) value = std::string();
    if (options.padding_values.contains(field.name))
      value = options.padding_values.at(field.name);
    MF_RETURN_IF_ERROR(AddValue(field, value, *padding));
  }
  BatchPadder padder;
  padder.row_spec_ = members;
  for (const std::string& name : options.lengths) {
    MF_ASSIGN_OR_RETURN(const size_t field, FindField(members, name));
    if (members[field].shape.empty())
      return InvalidArgument("field ", members[field],
                             " is a scalar, which has no length");
    padding->measured.push_back(field);
    padder.row_spec_.push_back({name + "_length", DType::kInt64});
  }
  padder.multiple_ = options.pad_to_multiple;
  padder.padding_ = std::move(padding);
  return padder;
}

std::string BatchPadder::Describe(const PaddedBatchOptions& options) {
  std::string text;
  if (NumberAs<double>(options.padding_value) != 0)
    text += ", padding " + NumberText(options.padding_value);
  for (const auto& [name, value] : options.padding_values) {
    const auto* const number = std::get_if<Number>(&value);
    text += Concat(", padding ", name, " with '",
                   number != nullptr ? NumberText(*number)
                                     : Printable(std::get<std::string>(value)),
                   "'");
  }
  if (options.pad_to_multiple != 1)
    text += Concat(", pad_to_multiple ", options.pad_to_multiple);
  return text;
}

void BatchPadder::AddArguments(const PaddedBatchOptions& options, StageId& id) {
  if (NumberAs<double>(options.padding_value) != 0)
    id.arguments.emplace_back("padding_value",
                              NumberText(options.padding_value));
  for (const auto& [name, value] : options.padding_values) {
    const auto* const number = std::get_if<Number>(&value);
    id.arguments.emplace_back("padded_field", name);
    id.arguments.emplace_back(
        "padded_with",
        number != nullptr ? NumberText(*number) : std::get<std::string>(value));
  }
  id.arguments.emplace_back("pad_to_multiple", options.pad_to_multiple);
}

std::string BatchPadder::OriginOf(const PaddedBatchOptions& options,
                                  const std::string& field) {
  const auto measured = std::ranges::find(
      options.lengths, field,
      [](const std::string& name) { return name + "_length"; });
  return measured != options.lengths.end() ? *measured : field;
}

void BatchPadder::AddPaddingValues(Properties& batches) const {
  for (size_t field = 0; field < padding_->values.size(); ++field) {
    const FieldSpec& spec = row_spec_[field];
    const std::string_view text = padding_->texts[field];
    const Cell value = text.empty() ? padding_->values[field] : ToCell(text);
    const auto earlier = batches.padding.find(spec.name);
    const bool is_ignore_index =
        earlier != batches.padding.end() && earlier->second.is_ignore_index;
    if ((value.low != 0 || value.high != 0) && !is_ignore_index)
      batches.padding[spec.name] = {spec.dtype, value, padding_};
  }
}

void BatchPadder::AppendBatch(const Block& members, int64_t first,
                              int64_t count, Block& out) const {
  Block own;
  own.Append(members, first, count);
  for (const Segment& segment : own.segments()) {
    if (absl::Status failure = FailureOf(*segment.table); !failure.ok()) {
      return out.Append(
          FailedElements(StackedSpec(row_spec_, count), 1, std::move(failure)));
    }
  }
  const LayoutPtr row = Layout::Make(ShapesToHold(own));
  Block padded;
  padded.AppendThrough(own, [&](const TablePtr& table) {
    return MakePaddedTable(row, padding_, table);
  });
  out.Append({MakeBatchTable(Layout::Make(StackedSpec(row->spec(), count)),
                             std::move(padded)),
              RowOrder::Run(0, 1)});
}

ElementSpec BatchPadder::ShapesToHold(const Block& members) const {
  ElementSpec spec = row_spec_;
  for (size_t field = 0; field < spec.size(); ++field) {
    Shape& shape = spec[field].shape;
    if (shape.is_known()) continue;
    for (const Segment& segment : members.segments()) {
      const FieldDims dims(segment, field);
      for (int64_t i = 0; i < (dims.are_all_alike() ? 1 : segment.size());
           ++i) {
        std::ranges::transform(shape, dims[i], shape.begin(), std::ranges::max);
      }
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (row_spec_[field].shape[axis] == kUnknownDim)
        shape[axis] = RoundUp(shape[axis], multiple_);
    }
  }
  return spec;
}

}  // namespace mirrorfeed::internal
