#ifndef MIRRORFEED_STRATEGY_PATHS_TILES_H_
#define MIRRORFEED_STRATEGY_PATHS_TILES_H_

#include <cstddef>
#include <cstdint>
#include <numeric>

#include "kernels/interface/gather.h"
#include "mirrorfeed/placement.h"
#include "runtime/interface/tables/array_def.h"

namespace mirrorfeed::internal {

// Copies a tile of the row-major tensor at `whole` to `out`.
inline void CopyTile(DType dtype, const Shape& shape, const std::byte* whole,
                     const Tile& tile, std::byte* out) {
  if (tile.shape.value_count() == 0) return;
  const Shape strides = DenseStrides(dtype, shape);
  const int64_t offset = std::inner_product(strides.begin(), strides.end(),
                                            tile.start.begin(), int64_t{0});
  GatherStrided(whole + offset, tile.shape, strides, DTypeSize(dtype), out);
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_TILES_H_
