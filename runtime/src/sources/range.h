#ifndef MIRRORFEED_RUNTIME_SOURCES_RANGE_H_
#define MIRRORFEED_RUNTIME_SOURCES_RANGE_H_

#include <cstdint>
#include <span>
#include <string>

#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// An int64 scalar field, whose row i holds `start` + i × `step`, wrapped.
TablePtr MakeRangeTable(std::string field, int64_t start, int64_t step);

// If `table` is a range, and `ops` only add and multiply: the range of their
// results, which is written in one pass. Otherwise null.
TablePtr FoldIntoRange(const Table& table, std::span<const OwnedOp> ops);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SOURCES_RANGE_H_
