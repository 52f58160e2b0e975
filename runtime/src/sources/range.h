#ifndef MIRRORFEED_RUNTIME_SOURCES_RANGE_H_
#define MIRRORFEED_RUNTIME_SOURCES_RANGE_H_

#include <cstdint>
#include <string>

#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// An int64 scalar field, whose row i holds `start` + i × `step`, wrapped.
TablePtr MakeRangeTable(std::string field, int64_t start, int64_t step);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SOURCES_RANGE_H_
