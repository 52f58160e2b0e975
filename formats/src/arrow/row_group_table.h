#ifndef MIRRORFEED_FORMATS_SRC_ARROW_ROW_GROUP_TABLE_H_
#define MIRRORFEED_FORMATS_SRC_ARROW_ROW_GROUP_TABLE_H_

#include "absl/status/statusor.h"
#include "formats/src/arrow/arrow_module.h"
#include "mirrorfeed/file_patterns.h"
#include "mirrorfeed/tables.h"
#include "runtime/interface/sources/table_source.h"

namespace mirrorfeed::internal {

// The rows of Parquet or Arrow files, which are decoded through the ChunkCache.
absl::StatusOr<SourceRows> RowsOfTableFiles(TableFormat format,
                                            const Files& files,
                                            const Columns& columns);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ARROW_ROW_GROUP_TABLE_H_
