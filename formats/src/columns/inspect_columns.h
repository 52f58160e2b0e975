#ifndef MIRRORFEED_FORMATS_SRC_COLUMNS_INSPECT_COLUMNS_H_
#define MIRRORFEED_FORMATS_SRC_COLUMNS_INSPECT_COLUMNS_H_

#include <string>

#include "absl/status/statusor.h"
#include "formats/interface/format.h"
#include "formats/src/common/record_parser.h"
#include "mirrorfeed/file_info.h"
#include "runtime/interface/sources/table_source.h"

namespace mirrorfeed::internal {

// These read every value of a source that has all its columns.
absl::StatusOr<FileInfo> InspectColumns(const absl::StatusOr<SourceRows>& rows);
absl::StatusOr<FileInfo> InspectColumns(const InspectedFile& file,
                                        const ParserOr& parser);

// A Format::starter. `source` is the source's item so far, to which it adds the
// `columns`.
StarterItems ColumnsStarter(const StarterInput& input, std::string source,
                            const std::string& shuffle);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COLUMNS_INSPECT_COLUMNS_H_
