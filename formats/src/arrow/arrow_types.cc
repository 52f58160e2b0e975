#include "formats/src/arrow/arrow_types.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/interface/errors.h"
#include "formats/src/arrow/arrow_extensions.h"

namespace mirrorfeed::internal {
namespace {

constexpr int kMaxArrowDepth = 64;

struct FixedFormat {
  std::string_view format;
  ArrowType::Kind kind;
  DType dtype = DType::kString;
};

// The formats that have no arguments.
constexpr auto kFixedFormats = std::to_array<FixedFormat>({
    {"n", ArrowType::kNull},
    {"b", ArrowType::kBit, DType::kBool},
    {"c", ArrowType::kNumber, DType::kInt8},
    {"C", ArrowType::kNumber, DType::kUInt8},
    {"s", ArrowType::kNumber, DType::kInt16},
    {"S", ArrowType::kNumber, DType::kUInt16},
    {"i", ArrowType::kNumber, DType::kInt32},
    {"I", ArrowType::kNumber, DType::kUInt32},
    {"l", ArrowType::kNumber, DType::kInt64},
    {"L", ArrowType::kNumber, DType::kUInt64},
    {"e", ArrowType::kNumber, DType::kFloat16},
    {"f", ArrowType::kNumber, DType::kFloat32},
    {"g", ArrowType::kNumber, DType::kFloat64},
    {"u", ArrowType::kBinary, DType::kInt32},
    {"z", ArrowType::kBinary, DType::kInt32},
    {"U", ArrowType::kBinary, DType::kInt64},
    {"Z", ArrowType::kBinary, DType::kInt64},
    {"vu", ArrowType::kBinaryView},
    {"vz", ArrowType::kBinaryView},
    {"+s", ArrowType::kStruct},
    {"+l", ArrowType::kList, DType::kInt32},
    {"+L", ArrowType::kList, DType::kInt64},
    {"+vl", ArrowType::kListView, DType::kInt32},
    {"+vL", ArrowType::kListView, DType::kInt64},
});

// Those after the colon.
std::vector<int64_t> ArgumentsOfFormat(std::string_view format) {
  std::vector<int64_t> numbers;
  for (const auto part :
       absl::StrSplit(std::string(format.substr(format.find(':') + 1)), ',')) {
    if (!absl::SimpleAtoi(part, &numbers.emplace_back())) return {};
  }
  return numbers;
}

ArrowType TypeOfTime(std::string_view format) {
  const char unit = format[2];
  const bool is_narrow = format == "tdD" || format == "tts" || format == "ttm";
  const char* const kind = format[1] == 'd'   ? "date"
                           : format[1] == 't' ? "time"
                           : format[1] == 's' ? "timestamp"
                                              : "duration";
  const std::string unit_name = unit == 'D'   ? "day"
                                : unit == 's' ? "s"
                                              : Concat(unit, "s");
  return {.kind = ArrowType::kNumber,
          .dtype = is_narrow ? DType::kInt32 : DType::kInt64,
          .name = Concat(kind, "[", unit_name, "]")};
}

ArrowType TypeOfFormat(std::string_view format) {
  if (const auto* const fixed =
          std::ranges::find(kFixedFormats, format, &FixedFormat::format);
      fixed != kFixedFormats.end())
    return {fixed->kind, fixed->dtype};
  if (format.starts_with("ti")) return {.name = "an interval"};
  if (format.starts_with("t") && format.size() >= 3) return TypeOfTime(format);
  const std::vector<int64_t> numbers = ArgumentsOfFormat(format);
  if (format.starts_with("w:") && numbers.size() == 1)
    return {.kind = ArrowType::kFixedBinary, .size = numbers[0]};
  if (format.starts_with("+w:") && numbers.size() == 1)
    return {.kind = ArrowType::kFixedList, .size = numbers[0]};
  if (format.starts_with("d:") && numbers.size() >= 2) {
    return {ArrowType::kDecimal, DType::kFloat64,
            numbers.size() > 2 ? numbers[2] / 8 : 16, numbers[1]};
  }
  if (format == "+m") return {.name = "a map"};
  if (format.starts_with("+u")) return {.name = "a union"};
  if (format == "+r") return {.name = "a run-end encoded array"};
  return {.name = Concat("of Arrow's format '", Printable(format), "'")};
}

void AddArrowColumns(const ArrowSchema& schema, StoredColumn column,
                     std::vector<int32_t> path, ArrowColumns& out) {
  const ArrowType type = path.size() < kMaxArrowDepth
                             ? ArrowType::Of(schema)
                             : ArrowType{.name = "nested too deeply"};
  if (type.kind == ArrowType::kDictionary)
    return AddArrowColumns(*schema.dictionary, std::move(column),
                           std::move(path), out);
  if (!type.tensor_shape.empty()) {
    column.is_flat_tensor = column.shape.empty();
    for (const int64_t dim : type.tensor_shape) column.shape.push_back(dim);
  } else if (type.is_list()) {
    column.is_flat_tensor = false;
    column.shape.push_back(type.kind == ArrowType::kFixedList ? type.size
                                                              : kUnknownDim);
  }
  for (int32_t i = 0; !type.is_value() && i < schema.n_children; ++i) {
    const ArrowSchema& child = *schema.children[i];
    StoredColumn inner = column;
    if (type.kind == ArrowType::kStruct)
      inner.name += Concat(path.empty() ? "" : ".",
                           child.name != nullptr ? child.name : "");
    std::vector<int32_t> longer = path;
    longer.push_back(i);
    AddArrowColumns(child, std::move(inner), std::move(longer), out);
  }
  if (!type.is_value()) return;
  if (type.kind == ArrowType::kRefused) {
    column.refusal = type.name;
  } else if (type.kind == ArrowType::kBinary) {
    column.dtype = DType::kString;
  } else if (type.kind != ArrowType::kNull) {
    column.dtype = type.name.empty() ? type.dtype : DType::kInt64;
    column.unit = type.name;
  }
  const std::string_view format = schema.format;
  column.is_text =
      format == "u" || format == "U" || format == "vu" || format == "n";
  out.numbers.emplace(column.name, std::ssize(out.columns));
  out.columns.push_back(std::move(column));
  out.paths.push_back(std::move(path));
}

}  // namespace

ArrowType ArrowType::Of(const ArrowSchema& schema) {
  ArrowType type = TypeOfFormat(schema.format);
  if (schema.dictionary == nullptr)
    return WithExtension(schema, std::move(type));
  type.kind = kDictionary;
  return type;
}

ArrowColumns ArrowColumns::Of(const ArrowSchema& table) {
  ArrowColumns all;
  AddArrowColumns(table, {}, {}, all);
  return all;
}

int64_t ArrowColumns::Find(const std::string& name) const {
  const auto found = numbers.find(name);
  return found != numbers.end() ? found->second : -1;
}

}  // namespace mirrorfeed::internal
