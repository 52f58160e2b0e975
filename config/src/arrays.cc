// The arrays of pipeline files: in other files, or written out.

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "config/src/catalog.h"
#include "config/src/formats.h"
#include "config/src/sections.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal::config {
namespace {

using std::optional;
using Leaves = std::vector<const Node*>;

// Going by the first item at each depth.
Shape ShapeOf(const Node& values) {
  if (!values.is_list()) return {};
  if (values.children.empty()) return {0};
  return ShapeOf(values.children[0]).Stacked(std::ssize(values.children));
}

absl::Status Flatten(const Node& values, const Shape& shape, Leaves& leaves) {
  if (shape.empty()) {
    leaves.push_back(&values);
    return absl::OkStatus();
  }
  if (!values.is_list() || std::ssize(values.children) != shape[0]) {
    return values.MustBe(
        Concat("a list of ", shape[0], " here, like the first"));
  }
  for (const Node& row : values.children) {
    MF_RETURN_IF_ERROR(Flatten(row, shape.Row(), leaves));
  }
  return absl::OkStatus();
}

// Reads each value as a `Wide`, which holds every value of `dtype`.
template <typename Wide>
absl::StatusOr<Tensor> ReadNumbers(const Leaves& leaves, const Shape& shape,
                                   DType dtype) {
  const auto fill = [&](const MutableTensorView& out) {
    for (size_t i = 0; i < leaves.size(); ++i) {
      MF_RETURN_IF_ERROR(Read(*leaves[i], out.data<Wide>()[i]));
    }
    return absl::OkStatus();
  };
  MF_ASSIGN_OR_RETURN(const Tensor wide,
                      Tensor::Create(DTypeOf<Wide>(), shape, fill));
  MF_ASSIGN_OR_RETURN(Tensor result, wide.Cast(dtype));
  if constexpr (std::is_integral_v<Wide>) {
    // An integer that does not fit has wrapped, and so comes back changed.
    MF_ASSIGN_OR_RETURN(const Tensor back, result.Cast(DTypeOf<Wide>()));
    for (size_t i = 0; i < leaves.size(); ++i) {
      if (back.data<Wide>()[i] == wide.data<Wide>()[i]) continue;
      return leaves[i]->MustBe(Concat("a whole number that fits ", dtype));
    }
  }
  return result;
}

constexpr char kRowsKey[] = "rows";

absl::StatusOr<Array> ReadKind(const Entry<Array>& kind, Node node) {
  MF_RETURN_IF_ERROR(
      MatchArguments(node, NamesOf(ParametersOfArray(kind))).status());
  const Node range = node.Extract({kRowsKey});
  optional<RowRange> rows;
  MF_RETURN_IF_ERROR(ReadArguments(range, {kRowsKey}, rows));
  MF_ASSIGN_OR_RETURN(const Array whole, kind.Build(node));
  return rows ? whole.Rows(rows->start, rows->stop) : whole;
}

std::vector<Entry<Array>> ArraysWithoutFiles() {
  return {
      {"values",
       "Makes an array from a value or from nested lists.",
       {"values", "dtype"},
       [](ValuesNode values, DType dtype) {
         return ReadValues(*values.node, dtype);
       }},
      {"windows",
       "Cuts `axis` (default 0) of an array into windows of `length` that "
       "start `stride` (default 1) apart. Each window becomes a row: [T, 3] "
       "gives [W, length, 3], and [N, T, 3] on axis 1 gives [N * W, length, "
       "3]. No window spans two files or keys. Nothing is copied.",
       {"windows", "length", "axis", "stride"},
       [](ArrayNode whole, int64_t length, optional<int64_t> axis,
          optional<int64_t> stride) -> absl::StatusOr<Array> {
         MF_ASSIGN_OR_RETURN(const Array array, ReadArray(*whole.node));
         return array.Windows(axis.value_or(0), length, stride.value_or(1));
       }},
      {"repeat_rows",
       "Repeats each row of an array `count` times, such as a trajectory's "
       "parameter for each of its windows. Nothing is copied. The result "
       "cannot be cut into windows.",
       {"repeat_rows", "count"},
       [](ArrayNode rows, int64_t count) -> absl::StatusOr<Array> {
         MF_ASSIGN_OR_RETURN(const Array array, ReadArray(*rows.node));
         return array.RepeatRows(count);
       }},
      {"iota",
       "Makes an array of the given shape, filled with 0, 1, 2 and so on.",
       {"iota", "dtype"},
       [](const Shape& shape, DType dtype) {
         return Tensor::Iota(dtype, shape);
       }},
  };
}

}  // namespace

std::vector<Parameter> ParametersOfArray(const Entry<Array>& kind) {
  std::vector<Parameter> parameters = kind.parameters();
  parameters.push_back(Parameter::Of<optional<RowRange>>(kRowsKey));
  return parameters;
}

const std::vector<Entry<Array>>& Arrays() {
  static const auto& catalog =
      *new auto(Joined({FormatArrays(), ArraysWithoutFiles()}));
  return catalog;
}

absl::StatusOr<Tensor> ReadValues(const Node& values, DType dtype) {
  const Shape shape = ShapeOf(values);
  Leaves leaves;
  MF_RETURN_IF_ERROR(Flatten(values, shape, leaves));
  if (dtype == DType::kString) {
    std::vector<std::string> texts;
    for (const Node* leaf : leaves) {
      MF_RETURN_IF_ERROR(Read(*leaf, texts.emplace_back()));
    }
    return Tensor::Own(std::move(texts), shape);
  }
  if (dtype == DType::kBool) return ReadNumbers<bool>(leaves, shape, dtype);
  if (dtype == DType::kUInt64)
    return ReadNumbers<uint64_t>(leaves, shape, dtype);
  if (dtype < DType::kFloat16)
    return ReadNumbers<int64_t>(leaves, shape, dtype);
  return ReadNumbers<double>(leaves, shape, dtype);
}

absl::StatusOr<Array> ReadArray(const Node& node) {
  if (const auto* const built = node.object_as<Array>()) return *built;
  if (!node.is_map() || node.children.empty()) {
    return node.MustBe("an array, such as {npy: PATH}");
  }
  std::vector<std::string> keys;
  for (const Entry<Array>& kind : Arrays()) {
    if (node.Find(kind.name()) != nullptr) return ReadKind(kind, node);
    std::ranges::copy(NamesOf(ParametersOfArray(kind)),
                      std::back_inserter(keys));
  }
  // A key that no kind has is probably the kind, misspelt.
  const std::vector<std::string> kinds = NamesOf(Arrays());
  for (const Node& entry : node.children) {
    if (std::ranges::count(keys, entry.key) > 0) continue;
    return entry.At(UnknownName("kind of array", entry.key, kinds));
  }
  return node.Mistake(node.key, " needs one of ", absl::StrJoin(kinds, ", "));
}

}  // namespace mirrorfeed::internal::config
