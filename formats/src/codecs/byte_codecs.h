// The codecs, or filters, that HDF5 and Zarr put a chunk's bytes through.

#ifndef MIRRORFEED_FORMATS_SRC_CODECS_BYTE_CODECS_H_
#define MIRRORFEED_FORMATS_SRC_CODECS_BYTE_CODECS_H_

#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "formats/src/codecs/codecs_abi.h"
#include "io/interface/chunk_store.h"

namespace mirrorfeed::internal {

struct ByteCodec {
  enum Kind : uint8_t {
    kShuffle,
    kCrc32c,
    kFletcher32,
    // The rest are compressors.
    kBlosc,
    kGzip,
    kHdf5Lz4,
    kNumcodecsLz4,
    kLzf,
    kZlib,
    kZstd,
  };

  Kind kind;
  // For kShuffle.
  int64_t value_bytes = 1;
};

// Loads the module that compressors need, if there are any.
absl::Status LoadCodecs(std::span<const ByteCodec> codecs);

// For a library that undoes the other codecs itself. `kind` is a compressor.
absl::StatusOr<MirrorfeedDecompress> LoadDecompressor(ByteCodec::Kind kind);

// Gives a buffer that starts with the `size` bytes which `codecs`, in turn,
// made `stored` of. Damage, or another size, gives DataLoss. No size that the
// data claims is allocated.
absl::StatusOr<Buffer> UndoCodecs(std::span<const ByteCodec> codecs,
                                  Buffer stored, int64_t size,
                                  ChunkMemory& memory);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_CODECS_BYTE_CODECS_H_
