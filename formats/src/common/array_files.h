#ifndef MIRRORFEED_FORMATS_COMMON_ARRAY_FILES_H_
#define MIRRORFEED_FORMATS_COMMON_ARRAY_FILES_H_

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "io/interface/data_file.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/element.h"

namespace mirrorfeed::internal {

// Opens each file, gives it its stamp, and joins the arrays that `read` finds
// in them. That may be called on several threads. Errors name the file.
using ArrayReader =
    absl::FunctionRef<absl::StatusOr<Array>(const DataFilePtr&)>;
absl::StatusOr<Array> JoinFiles(std::vector<FoundFile>& files, bool mmap,
                                ArrayReader read);

// The same where a file gives several parts, each with its place in the file.
using PlacedArrays = std::vector<std::pair<std::string, Array>>;
absl::StatusOr<Array> JoinPartsOfFiles(
    std::vector<FoundFile>& files, bool mmap,
    absl::FunctionRef<absl::StatusOr<PlacedArrays>(const DataFilePtr&)> read);

// A mistake is an error now, unless Array::Windows may still mend it.
absl::StatusOr<Array> JoinPlaced(const PlacedArrays& parts);

// `count` rows of `record` that follow one another from byte `offset` on.
Array RowsIn(const DataFilePtr& file, int64_t offset, int64_t count,
             const FieldSpec& record);

// As many as the file has. Bytes that are left over give a row that fails,
// unless they are to be dropped.
absl::StatusOr<Array> RowsOfRecords(const DataFilePtr& file, int64_t offset,
                                    const FieldSpec& record,
                                    bool drop_remainder = false);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_ARRAY_FILES_H_
