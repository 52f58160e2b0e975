// All that passes between the library and the module that decompresses chunks.
// Only C's types cross, and any change takes a new version. Thread-safe.

#ifndef MIRRORFEED_FORMATS_SRC_CODECS_CODECS_ABI_H_
#define MIRRORFEED_FORMATS_SRC_CODECS_CODECS_ABI_H_

#include <cstddef>

extern "C" {

// `out_size` is the room at `out`, and then the size of the result. It returns
// null, or else a constant that completes "its zlib data", as "is damaged"
// does.
using MirrorfeedDecompress = const char* (*)(const char* in, size_t in_size,
                                             char* out, size_t* out_size);

struct MirrorfeedCodecsApi {
  MirrorfeedDecompress blosc;
  MirrorfeedDecompress gzip;
  // LZ4 blocks, as HDF5's filter and as numcodecs frame them.
  MirrorfeedDecompress hdf5_lz4;
  MirrorfeedDecompress numcodecs_lz4;
  MirrorfeedDecompress lzf;
  MirrorfeedDecompress zlib;
  MirrorfeedDecompress zstd;
};

inline constexpr int kMirrorfeedCodecsVersion = 1;

// Returns the MirrorfeedCodecsApi.
const void* mirrorfeed_codecs_v1();

}  // extern "C"

#endif  // MIRRORFEED_FORMATS_SRC_CODECS_CODECS_ABI_H_
