#ifndef MIRRORFEED_RUNTIME_TABLES_BATCH_TABLE_H_
#define MIRRORFEED_RUNTIME_TABLES_BATCH_TABLE_H_

#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// Batches of consecutive elements of `members`, which share one layout.
// `layout` is that layout stacked, and its first dimension is the batch size.
TablePtr MakeBatchTable(LayoutPtr layout, Block members);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_BATCH_TABLE_H_
