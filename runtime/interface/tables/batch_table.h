#ifndef MIRRORFEED_RUNTIME_TABLES_BATCH_TABLE_H_
#define MIRRORFEED_RUNTIME_TABLES_BATCH_TABLE_H_

#include <cstdint>
#include <vector>

#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// Batches of consecutive elements of `members`, which share one layout.
// `layout` is that layout stacked, and its first dimension is the batch size.
// `share_ends` are for a table of one batch; see Table.
TablePtr MakeBatchTable(LayoutPtr layout, Block members,
                        std::vector<int64_t> share_ends = {});

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_BATCH_TABLE_H_
