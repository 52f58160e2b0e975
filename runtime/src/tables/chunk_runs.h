// Cutting a chunked array's rows into runs that seldom share a chunk. Orders
// depend on the result, so it follows from shapes alone, and must not change.

#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_CHUNK_RUNS_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_CHUNK_RUNS_H_

#include <cstdint>
#include <vector>

#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::internal {

struct ChunkRuns {
  // For an array with chunked pieces, whose rows have values.
  static ChunkRuns Of(const ArrayDef& array);

  // See StorageTraits::chunk_ends.
  std::vector<int64_t> ends;
  // By piece: the bytes of the decoded chunks that its rows lie in.
  std::vector<int64_t> piece_bytes;
  // The most that has to stay decoded while rows are read in order.
  int64_t working_bytes = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_CHUNK_RUNS_H_
