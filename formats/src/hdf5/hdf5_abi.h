// All that passes between the library and the module that holds libhdf5. Only
// C's types cross, and any change takes a new version. All calls are
// thread-safe, and run one at a time.

#ifndef MIRRORFEED_FORMATS_SRC_HDF5_HDF5_ABI_H_
#define MIRRORFEED_FORMATS_SRC_HDF5_HDF5_ABI_H_

#include <cstddef>
#include <cstdint>

#include "formats/src/codecs/codecs_abi.h"

extern "C" {

// What each call takes. The module opens no file. These functions run on the
// calling thread, under the module's lock.
struct MirrorfeedHdf5Call {
  // Calls with one id are about one dataset, which the module may keep open.
  uint64_t id;
  const char* key;
  int64_t file_size;
  void* context;
  // For a range within the file. After a failure, the call's result is void.
  bool (*read)(void* context, int64_t offset, char* out, size_t size);
  // Receives the message of a failure.
  void (*set_error)(void* context, const char* message);
};

// HDF5's own limit on both axes and filters.
inline constexpr int kMirrorfeedHdf5Max = 32;

struct MirrorfeedHdf5Filter {
  int id;
  // Its first parameter, or 0.
  unsigned parameter;
  char name[64];
};

enum MirrorfeedHdf5Layout : uint8_t {
  kMirrorfeedHdf5Chunked,
  kMirrorfeedHdf5Contiguous,
  kMirrorfeedHdf5Compact,
};

struct MirrorfeedHdf5Dataset {
  // A DType.
  int dtype;
  bool is_big_endian;
  // As it is stored.
  char fill_value[16];
  int rank;
  int64_t shape[kMirrorfeedHdf5Max];
  MirrorfeedHdf5Layout layout;
  // If it is contiguous: where in the file, or -1 if it was never written.
  int64_t offset;
  // If it is chunked.
  int64_t chunk_shape[kMirrorfeedHdf5Max];
  bool has_unfiltered_edges;
  int filter_count;
  MirrorfeedHdf5Filter filters[kMirrorfeedHdf5Max];
};

struct MirrorfeedHdf5Chunk {
  // In the file, or -1 if it was never written.
  int64_t offset;
  int64_t size;
  // A bit for each filter that was left out.
  uint32_t skipped_filters;
};

// lzf, blosc, lz4 and zstd, which libhdf5 has only as plugins.
inline constexpr int kMirrorfeedHdf5LentCount = 4;
inline constexpr int kMirrorfeedHdf5LentFilters[kMirrorfeedHdf5LentCount] = {
    32000, 32001, 32004, 32015};

struct MirrorfeedHdf5Decoders {
  // For each of those that the dataset has, and else null.
  MirrorfeedDecompress decompress[kMirrorfeedHdf5LentCount];
  // The most that one may give.
  size_t max_bytes;
};

struct MirrorfeedHdf5Listing {
  // What the keys must match, in any order. With null all are listed, but a
  // group that has several names under only one.
  const char* glob;
  void* context;
  // Returns whether it wants more.
  bool (*add)(void* context, const char* key);
};

// Those with a call return an absl::StatusCode: kNotFound if `key` names no
// dataset. `origin` is the index of a first value.
struct MirrorfeedHdf5Api {
  int (*describe)(const MirrorfeedHdf5Call* call,
                  MirrorfeedHdf5Dataset* dataset);
  // Reads nothing but the index of the chunks.
  int (*locate)(const MirrorfeedHdf5Call* call, const int64_t* origin,
                MirrorfeedHdf5Chunk* chunk);
  // Has libhdf5 write the values, in their stored type, to an array of `shape`.
  // What lies past the dataset is not written.
  int (*read)(const MirrorfeedHdf5Call* call, const int64_t* origin,
              const int64_t* shape, const MirrorfeedHdf5Decoders* decoders,
              char* out);
  // The keys of the file's datasets. It ignores the call's id and key.
  int (*list)(const MirrorfeedHdf5Call* call,
              const MirrorfeedHdf5Listing* listing);
  // Whether `read` can undo that filter by itself.
  bool (*has_filter)(int filter);
  void (*close)(uint64_t id);
  // One that no other dataset of the process has had.
  uint64_t (*new_id)();
};

inline constexpr int kMirrorfeedHdf5Version = 2;

// Returns the MirrorfeedHdf5Api.
const void* mirrorfeed_hdf5_v2();

}  // extern "C"

#endif  // MIRRORFEED_FORMATS_SRC_HDF5_HDF5_ABI_H_
