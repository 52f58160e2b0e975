#ifndef MIRRORFEED_RUNTIME_SOURCES_TENSOR_SLICES_H_
#define MIRRORFEED_RUNTIME_SOURCES_TENSOR_SLICES_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "mirrorfeed/array.h"
#include "runtime/interface/sources/table_source.h"

namespace mirrorfeed::internal {

using NamedArrays = std::vector<std::pair<std::string, Array>>;

// Element i holds row i of each array.
absl::StatusOr<SourceRows> SliceRows(NamedArrays fields);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SOURCES_TENSOR_SLICES_H_
