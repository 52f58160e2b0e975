#ifndef MIRRORFEED_FORMATS_COMMON_MAPPED_FILES_H_
#define MIRRORFEED_FORMATS_COMMON_MAPPED_FILES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "io/interface/file_bytes.h"
#include "mirrorfeed/array.h"
#include "mirrorfeed/element.h"

namespace mirrorfeed::internal {

// Maps each file, and joins the arrays that `read(path, bytes)` finds in
// them. Errors name the file.
using ArrayReader = absl::FunctionRef<absl::StatusOr<Array>(
    const std::string& path, const FileBytes& bytes)>;
absl::StatusOr<Array> JoinFiles(const std::vector<std::string>& paths,
                                bool mmap, ArrayReader read);

// Rows of `record`, from byte `offset` on. Bytes that are left over give a row
// that fails, unless they are to be dropped.
absl::StatusOr<Array> RowsOfRecords(const std::string& path,
                                    const FileBytes& bytes, int64_t offset,
                                    const FieldSpec& record,
                                    bool drop_remainder = false);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_MAPPED_FILES_H_
