// What the formats of chunked arrays share.

#ifndef MIRRORFEED_FORMATS_SRC_COMMON_CHUNK_VALUES_H_
#define MIRRORFEED_FORMATS_SRC_COMMON_CHUNK_VALUES_H_

#include <cstdint>
#include <span>
#include <string_view>

#include "absl/status/statusor.h"
#include "io/interface/data_file.h"
#include "mirrorfeed/array.h"
#include "runtime/interface/tables/chunked_array.h"

namespace mirrorfeed::internal {

// As much of a chunk as ChunkedArray::Sample gives.
inline constexpr int64_t kChunkSampleBytes = 4096;

// Its rows are those along the first axis.
Array RowsOfChunks(ChunkedArrayPtr chunks);

// A chunk with `value` throughout.
absl::StatusOr<Buffer> FilledChunk(const ChunkGrid& grid,
                                   std::string_view value, ChunkMemory& memory);

// For a range within `file`. A failure says nothing of the chunk, so it is one
// of storage.
absl::Status ReadStoredBytes(const DataFile& file, int64_t offset,
                             std::span<char> out);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_COMMON_CHUNK_VALUES_H_
