#ifndef MIRRORFEED_STRATEGY_PATHS_LAUNCHER_H_
#define MIRRORFEED_STRATEGY_PATHS_LAUNCHER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "devices/interface/device.h"
#include "devices/interface/transfer_buffers.h"
#include "kernels/interface/row_order.h"
#include "mirrorfeed/placement.h"
#include "runtime/interface/tables/block.h"
#include "sharding/interface/replica_split.h"

namespace mirrorfeed::internal {

// One field of one step, on one core of a replica, as the packer has placed its
// ShareLayout in a slot.
struct PlacedShare {
  int64_t step = 0;
  int replica = 0;
  int core = 0;
  size_t field = 0;
  Share share;
  // Where the step starts among the slot's rows. None if its table cannot be
  // split into rows.
  std::optional<int64_t> first_row;
  Address rows;
  Address tensor;
  const Tile* tile = nullptr;
};

// An error, and the step of a slot that it takes the place of.
struct StepFailure {
  int64_t step;
  absl::Status error;
};

// One field of a filled slot, on one device.
struct FieldWork {
  // In the order of their steps, without those that have failed.
  std::span<const PlacedShare> shares;
  TransferBuffers& buffers;
  // The rows of all of the slot's steps.
  const Block& rows;
  // By share: its rows in the resident source. All resident fields use one
  // list.
  std::vector<RowOrder>& source_rows;
  // Set by a launcher that finds a bad row.
  std::optional<StepFailure> failure = std::nullopt;
};

// Queues the kernels that write one field's tensors on one device. Only that
// device's thread calls it.
class Launcher {
 public:
  // The stream has finished its work by then, and may be gone.
  virtual ~Launcher() = default;

  // Before the slot's copy to the device. It may put arguments into the staged
  // region, up to the `argument_bytes` of its shares.
  virtual absl::Status Prepare(FieldWork& /*work*/) { return absl::OkStatus(); }
  // After that copy has been queued.
  virtual absl::Status Enqueue(FieldWork& work) = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_LAUNCHER_H_
