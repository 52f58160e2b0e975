#include <memory>
#include <utility>

#include "absl/strings/str_join.h"
#include "base/src/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/src/sources/table_source.h"
#include "runtime/src/tables/memory_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

using NamedTensors = std::vector<std::pair<std::string, Tensor>>;

absl::StatusOr<SourceRows> SliceRows(NamedTensors fields) {
  ElementSpec whole;
  std::vector<const std::byte*> data;
  Provenance provenance;
  for (const auto& [name, tensor] : fields) {
    MF_RETURN_IF_ERROR(Within(Concat("field '", name, "'"), tensor.status()));
    whole.push_back({name, tensor.dtype(), tensor.shape()});
    data.push_back(tensor.bytes());
    provenance.fields.emplace_back(Recipe{tensor});
  }
  MF_RETURN_IF_ERROR(ValidateSpec(whole));
  MF_ASSIGN_OR_RETURN(const int64_t count, SharedFirstDim(whole));
  provenance.table =
      MakeMemoryTable(Layout::Make(RowSpec(std::move(whole))), std::move(data),
                      std::make_shared<NamedTensors>(std::move(fields)));
  return SourceRows{
      .table = provenance.table, .count = count, .provenance = provenance};
}

}  // namespace
}  // namespace internal

Dataset FromTensorSlices(std::vector<std::pair<std::string, Tensor>> fields) {
  std::string names = absl::StrJoin(
      fields, ", ",
      [](std::string* out, const auto& field) { out->append(field.first); });
  return internal::TableSource("TensorSlice", std::move(names),
                               internal::SliceRows(std::move(fields)));
}

}  // namespace mirrorfeed
