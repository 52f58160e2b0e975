#ifndef MIRRORFEED_FORMATS_COMMON_INDEXED_RECORDS_H_
#define MIRRORFEED_FORMATS_COMMON_INDEXED_RECORDS_H_

#include <filesystem>
#include <memory>

#include "absl/status/statusor.h"
#include "formats/src/common/chunk_reader.h"
#include "runtime/interface/sources/table_source.h"

namespace mirrorfeed::internal {

// The records of uncompressed files, with random access. See RecordIndex.
absl::StatusOr<SourceRows> IndexRecords(
    std::shared_ptr<const RecordFiles> files,
    const std::filesystem::path& index_folder, bool mmap);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_COMMON_INDEXED_RECORDS_H_
