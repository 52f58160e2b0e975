#include "formats/src/common/chunk_values.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::internal {

Array RowsOfChunks(ChunkedArrayPtr chunks) {
  const ChunkGrid grid = chunks->grid();
  if (grid.shape.value_count() == 0)
    return Tensor::Wrap(grid.dtype, grid.shape, {}, nullptr);
  const Shape strides = DenseStrides(grid.dtype, grid.shape);
  return ArrayDef::Make(grid.dtype, grid.shape.Row(),
                        {{.counts = {grid.shape[0]},
                          .steps = {strides[0]},
                          .strides = strides.Row(),
                          .chunked = std::move(chunks)}});
}

absl::StatusOr<Buffer> FilledChunk(const ChunkGrid& grid,
                                   std::string_view value,
                                   ChunkMemory& memory) {
  MF_ASSIGN_OR_RETURN(Buffer chunk, memory.Allocate(grid.chunk_bytes()));
  std::memcpy(chunk.data(), value.data(), value.size());
  for (int64_t done = std::ssize(value); done < chunk.size(); done *= 2) {
    std::memcpy(chunk.data() + done, chunk.data(),
                std::min(done, chunk.size() - done));
  }
  return chunk;
}

absl::Status ReadStoredBytes(const DataFile& file, int64_t offset,
                             std::span<char> out) {
  if (out.empty()) return absl::OkStatus();
  if (file.is_addressable()) {
    std::memcpy(out.data(), file.bytes().bytes.data() + offset, out.size());
    return absl::OkStatus();
  }
  absl::Status status = file.Read(offset, out);
  if (status.ok() || absl::IsAborted(status)) return status;
  return AsStorageFailure(std::move(status));
}

}  // namespace mirrorfeed::internal
