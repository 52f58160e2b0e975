#ifndef MIRRORFEED_STRATEGY_PATHS_TWO_PASS_PATH_H_
#define MIRRORFEED_STRATEGY_PATHS_TWO_PASS_PATH_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "runtime/interface/functions/bound_map.h"
#include "strategy/src/paths/delivery_path.h"

namespace mirrorfeed::internal {

// A replica's share of one step, between the two passes.
struct FilledShare {
  const StepShape* shape;
  int64_t rows;  // With any padding.
  // What the fill has written, and then what the functions have made of it.
  FieldSpec spec;
  const std::byte* bytes;
};

// For tensors that the fill cannot write directly. It writes each replica's
// share whole, in host memory, and RunSecondPass makes the tensors from that.
class TwoPassPath : public DeliveryPath {
 public:
  // The field's tensor, and then its offsets if it has any.
  using Tensors = absl::InlinedVector<FieldSpec, 2>;

  TwoPassPath(size_t field, Region region)
      : DeliveryPath(field, {.region = region, .has_tiles = true}) {}

  ShareLayout LayOut(const StepShape& shape, const Share& share,
                     int core) const final {
    if (core > 0) return {};
    return {.rows = RowsIn(Region::kHost, shape, share.padded)};
  }

  const TwoPassPath* two_pass() const final { return this; }

  // What a slot sets aside for one core's tensors. It grows if they need more.
  virtual int64_t ExpectedBytes(const StepShape& shape, int64_t rows,
                                int core) const = 0;

  // The functions that a share of this spec goes through first.
  virtual absl::StatusOr<MapChain> BindFunctions(
      const FieldSpec& /*share*/) const {
    return MapChain();
  }

  // What a replica's cores have together.
  virtual Tensors TensorsOf(const FilledShare& share) const = 0;

  // Writes one core's tile. `out` has a place for each of its tensors.
  virtual void Write(const FilledShare& share, const Tile& tile,
                     std::span<std::byte* const> out) const = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_TWO_PASS_PATH_H_
