#ifndef MIRRORFEED_VISION_SRC_IMAGE_WRITER_H_
#define MIRRORFEED_VISION_SRC_IMAGE_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/memory_pool.h"
#include "kernels/interface/framing.h"
#include "runtime/interface/graph/node.h"

namespace mirrorfeed::internal {

// What `ops` make of each uint8 level, by level and then channel.
std::vector<std::byte> MakeLookupTable(std::span<const OwnedOp> ops,
                                       int64_t channels);

// How the values of a framed image are written.
struct ImageFinish {
  std::vector<OwnedOp> ops = {};
  // If not empty, a table that stands for those.
  std::vector<std::byte> levels = {};
  bool is_planar = false;
};

// Writes a framed image, whose values are of `dtype`, to `out`.
absl::Status WriteImage(Pixels source, DType dtype, int64_t channels,
                        const Framing& framing, const ImageFinish& finish,
                        std::byte* out, MemoryPool& pool);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_IMAGE_WRITER_H_
