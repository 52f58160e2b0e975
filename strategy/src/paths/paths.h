// All delivery paths. ChooseRoutes and OffloadFunctions, in plan/, pick one for
// each field.

#ifndef MIRRORFEED_STRATEGY_PATHS_PATHS_H_
#define MIRRORFEED_STRATEGY_PATHS_PATHS_H_

#include <cstddef>
#include <memory>
#include <vector>

#include "mirrorfeed/element.h"
#include "mirrorfeed/placement.h"
#include "strategy/src/paths/delivery_path.h"
#include "strategy/src/paths/replica_functions.h"

namespace mirrorfeed::internal {

// The fill writes the tensors in host memory, where the trainer reads them.
PathPtr MakeInPlacePath(size_t field);

// The fill writes them in pinned memory, which is copied to the device.
PathPtr MakeStagedPath(size_t field);

// As staged, and then a kernel applies `ops` to each value. `batch` is the
// field after them, and its rows have a known shape.
PathPtr MakeDeviceOpsPath(size_t field, const FieldSpec& batch,
                          std::vector<OwnedOp> ops);

// The source stays on each device, where a kernel gathers the rows. Only row
// numbers are copied.
struct ResidentField {
  FieldSource field_source;
  Shape row;
  OpSharding sharding;
  bool has_cores = false;
  // The first resident field of a feed copies the row numbers for all of them.
  bool is_first = false;
};
PathPtr MakeResidentPath(size_t field, ResidentField resident);

// The fill writes the operator's input in host memory, and the operator writes
// the tensors. `batch` is its result, whose rows have a known shape.
PathPtr MakeOperatorPath(size_t field, const FieldSpec& batch,
                         std::shared_ptr<const DeviceOperator> device_operator);

// A second pass joins rows of differing size into values and offsets.
PathPtr MakeRaggedPath(size_t field, Region region);

// A second pass applies `functions`, and cuts out each core's tile.
PathPtr MakeTiledPath(size_t field, Region region, ReplicaFunctions functions,
                      OpSharding sharding);

// Not a field's own: the second pass writes cu_seqlens from `field`, on every
// core. Its LayOut is the most that one list of them takes there.
PathPtr MakeCuSeqlensPath(size_t field, Region region);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_PATHS_H_
