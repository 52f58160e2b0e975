#ifndef MIRRORFEED_RUNTIME_INTERFACE_GRAPH_STORED_SIZE_H_
#define MIRRORFEED_RUNTIME_INTERFACE_GRAPH_STORED_SIZE_H_

#include <cstdint>
#include <vector>

#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// What the elements of `last` are read from, over all its sources. Its
// `row_bytes` are those that lie between one element and the next, and at
// least 1. Its `chunk_ends` are those of one source.
StorageTraits StorageOf(const Node& last);

// StorageTraits::chunk_ends for the elements of `node`, which has random
// access. Empty if they are not decoded in chunks, or have been shuffled.
std::vector<int64_t> ChunkEndsOf(const Node& node);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_INTERFACE_GRAPH_STORED_SIZE_H_
