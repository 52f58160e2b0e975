// What a zarr.json or a .zarray says.

#ifndef MIRRORFEED_FORMATS_SRC_ZARR_ZARR_METADATA_H_
#define MIRRORFEED_FORMATS_SRC_ZARR_ZARR_METADATA_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "formats/src/codecs/byte_codecs.h"
#include "mirrorfeed/tensor.h"
#include "runtime/interface/tables/chunked_array.h"

namespace mirrorfeed::internal {

// How an array of values becomes bytes.
struct ZarrEncoding {
  // The axes in the order in which they are stored, from the slowest.
  Shape order;
  bool is_big_endian = false;
  std::vector<ByteCodec> codecs;
};

// Several chunks in each file, with an index of where they lie.
struct ZarrSharding {
  // A shard's chunks along each axis.
  Shape counts;
  ZarrEncoding index_encoding;
  bool has_index_first = false;
};

struct ZarrMetadata {
  // The name of the file at that place in the grid of chunks, or of shards.
  std::string NameOf(const Shape& place) const;

  // With shards, that of the chunks within them. It has been checked.
  ChunkGrid grid;
  // Little-endian.
  std::string fill_value;
  ZarrEncoding encoding;
  std::optional<ZarrSharding> sharding;
  bool has_name_prefix = false;
  char separator = '.';
};

// None for a group. What is not read gives Unimplemented, with its name.
absl::StatusOr<std::optional<ZarrMetadata>> ParseZarrMetadata(
    std::string_view text);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_FORMATS_SRC_ZARR_ZARR_METADATA_H_
