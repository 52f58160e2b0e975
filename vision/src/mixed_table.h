#ifndef MIRRORFEED_VISION_SRC_MIXED_TABLE_H_
#define MIRRORFEED_VISION_SRC_MIXED_TABLE_H_

#include <cstddef>
#include <memory>
#include <string>

#include "base/interface/memory_pool.h"
#include "kernels/interface/mixing.h"
#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// All that is fixed of one batch before its rows are read.
struct BatchMix {
  // For errors.
  std::string stage;
  size_t image = 0;
  size_t label = 0;
  PixelGrid grid = {};
  Mixing mixing = {};
  // A row's own share of its label.
  double label_weight = 1;
  double label_smoothing = 0;
};

// The rows of one batch, each mixed with the one before it. They have one
// layout, which `mixed` is but for the label. An image that is a string is an
// ImageJob, and gives one.
TablePtr MakeMixedTable(LayoutPtr mixed, Block rows, BatchMix mix,
                        std::shared_ptr<MemoryPool> pool);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_MIXED_TABLE_H_
