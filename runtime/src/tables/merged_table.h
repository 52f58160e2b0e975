#ifndef MIRRORFEED_RUNTIME_TABLES_MERGED_TABLE_H_
#define MIRRORFEED_RUNTIME_TABLES_MERGED_TABLE_H_

#include <cstdint>
#include <vector>

#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// The rows of several segments, merged in a given order; see RearrangedTable.
struct Merge {
  static constexpr int64_t kStride = 128;

  // They have one layout.
  std::vector<Segment> parts;
  // By row: the part whose next row it is.
  std::vector<uint8_t> choices;
  // By `kStride` rows and then part: that part's rows before those.
  std::vector<int32_t> counts_before;
};

TablePtr MakeMergedTable(Merge merge);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_MERGED_TABLE_H_
