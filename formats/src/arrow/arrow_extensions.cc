#include "formats/src/arrow/arrow_extensions.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <nlohmann/json.hpp>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"

namespace mirrorfeed::internal {
namespace {

// The metadata is a count of pairs, and then each key and value after its size.
std::string_view ArrowMetadataOf(const ArrowSchema& schema,
                                 std::string_view wanted) {
  const char* next = schema.metadata;
  if (next == nullptr) return {};
  const auto read_count = [&next] {
    int32_t count = 0;
    std::memcpy(&count, next, sizeof(count));
    next += sizeof(count);
    return count;
  };
  const auto read_text = [&] {
    const int32_t size = read_count();
    return std::string_view(std::exchange(next, next + size), size);
  };
  for (int32_t pairs = read_count(); pairs > 0; --pairs) {
    const std::string_view key = read_text();
    const std::string_view value = read_text();
    if (key == wanted) return value;
  }
  return {};
}

// Empty if the extension has no such parameter. None unless it lists counts.
std::optional<std::vector<int64_t>> ExtensionCountsOf(const ArrowSchema& schema,
                                                      const char* name) {
  const std::string_view text =
      ArrowMetadataOf(schema, "ARROW:extension:metadata");
  const auto parameters = nlohmann::json::parse(
      text.empty() ? "{}" : text, nullptr, /*allow_exceptions=*/false);
  if (!parameters.is_object()) return std::nullopt;
  std::vector<int64_t> counts;
  const auto list = parameters.find(name);
  if (list == parameters.end() || list->is_null()) return counts;
  if (!list->is_array()) return std::nullopt;
  for (const nlohmann::json& each : *list) {
    if (!each.is_number_unsigned() || each.get<uint64_t>() > INT32_MAX)
      return std::nullopt;
    counts.push_back(each.get<int64_t>());
  }
  return counts;
}

// Its `shape` is the stored one, and axis i is the stored axis permutation[i].
ArrowType FixedShapeTensorOf(const ArrowSchema& schema, ArrowType list) {
  const auto shape = ExtensionCountsOf(schema, "shape");
  auto permutation = ExtensionCountsOf(schema, "permutation");
  ArrowType damaged = {.name = "a fixed_shape_tensor with wrong metadata"};
  if (!shape || !permutation) return damaged;
  std::vector<int64_t> axes(shape->size());
  std::iota(axes.begin(), axes.end(), 0);
  if (permutation->empty()) permutation = axes;
  std::vector<int64_t> strides(axes.size());
  int64_t count = 1;
  for (size_t axis = axes.size(); axis-- > 0;) {
    strides[axis] = count;
    count = SaturatingMultiply(count, (*shape)[axis]);
  }
  constexpr size_t kMaxAxes = 32;
  if (count != list.size || axes.size() > kMaxAxes ||
      !std::ranges::is_permutation(*permutation, axes))
    return damaged;
  for (const int64_t axis : *permutation) {
    list.tensor_shape.push_back((*shape)[axis]);
    if (permutation != axes) list.tensor_strides.push_back(strides[axis]);
  }
  return list;
}

}  // namespace

ArrowType WithExtension(const ArrowSchema& schema, ArrowType storage) {
  const std::string_view name = ArrowMetadataOf(schema, "ARROW:extension:name");
  if (name == "arrow.bool8" && std::string_view(schema.format) == "c")
    return {ArrowType::kBoolByte, DType::kBool};
  if (name == "arrow.fixed_shape_tensor" &&
      storage.kind == ArrowType::kFixedList)
    return FixedShapeTensorOf(schema, std::move(storage));
  if (name == "arrow.variable_shape_tensor") {
    // Its members `data` and `shape` would not show that.
    const auto permutation = ExtensionCountsOf(schema, "permutation");
    if (!permutation || !std::ranges::is_sorted(*permutation))
      return {.name = "a variable_shape_tensor with a permutation"};
  }
  return storage;
}

}  // namespace mirrorfeed::internal
