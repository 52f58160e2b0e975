#include "formats/src/common/keyed_arrays.h"

#include <algorithm>
#include <cstdint>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::internal {

std::string ListOfKeys(std::span<const std::string> keys) {
  constexpr size_t kMaxShown = 30;
  if (keys.empty()) return "it holds no array";
  std::string text = "it holds ";
  for (size_t i = 0; i < std::min(keys.size(), kMaxShown); ++i)
    text += Concat(i > 0 ? ", '" : "'", Printable(keys[i]), "'");
  return keys.size() > kMaxShown ? text + " and more" : text;
}

absl::StatusOr<FileInfo> InspectKeyedArrays(
    std::span<const std::string> keys,
    absl::FunctionRef<absl::StatusOr<Array>(const std::string&)> read) {
  FileInfo info;
  ElementSpec arrays;
  absl::Status refusal;
  for (const std::string& key : keys) {
    const absl::StatusOr<Array> array = read(key);
    absl::Status status = array.ok() ? array->status() : array.status();
    if (status.ok()) {
      const ArrayDef& def = **array->def();
      arrays.push_back({key, def.dtype, def.row_shape.Stacked(def.size())});
    } else if (IsStorageFailure(status)) {
      return status;
    } else {
      // One array that cannot be read should not hide the others.
      (absl::IsDataLoss(status) ? info.damage : refusal).Update(status);
    }
  }
  if (arrays.empty()) {
    MF_RETURN_IF_ERROR(info.damage);
    MF_RETURN_IF_ERROR(refusal);
    return info;
  }
  info.rows = std::ranges::max(arrays, {}, [](const FieldSpec& array) {
                return array.shape.value_count();
              }).shape[0];
  for (const auto& [key, dtype, shape] : arrays) {
    if (shape[0] == info.rows) {
      info.fields.push_back({key, dtype, shape.Row()});
    } else {
      info.other_arrays.push_back({key, dtype, shape});
    }
  }
  return info;
}

StarterItems KeyedArraysStarter(const StarterInput& input) {
  std::string source = "from_tensor_slices:";
  for (const FieldSpec& field : input.info.fields) {
    const std::string key = input.quote(field.name);
    source += Concat("\n      ", key, ": {", input.info.format, ": ",
                     input.path, ", key: ", key, "}");
  }
  return {source, kStarterChunkShuffle};
}

}  // namespace mirrorfeed::internal
