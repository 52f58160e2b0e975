#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_MAP_TABLE_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_MAP_TABLE_H_

#include <memory>

#include "runtime/interface/functions/bound_map.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// `input` with a pure function not yet applied. Its rows have the same numbers,
// so references pass through a map untouched, and the function runs only on the
// rows that are written in the end.
TablePtr MakeMapTable(std::shared_ptr<const BoundMap> map, TablePtr input);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_MAP_TABLE_H_
