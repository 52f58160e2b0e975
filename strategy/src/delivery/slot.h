// One buffer of the ring, and the steps that are in it.

#ifndef MIRRORFEED_STRATEGY_DELIVERY_SLOT_H_
#define MIRRORFEED_STRATEGY_DELIVERY_SLOT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "devices/interface/device.h"
#include "devices/interface/transfer_buffers.h"
#include "mirrorfeed/placement.h"
#include "runtime/interface/executor/fill.h"
#include "runtime/interface/graph/sequencer.h"
#include "strategy/src/delivery/token_counts.h"
#include "strategy/src/paths/launcher.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

class Ring;

// What one core has of a tensor whose path has tiles.
struct CoreTensor {
  // None if the core does not hold it.
  std::optional<Tile> tile;
  DType dtype = DType::kBool;
  Address address;
};

// The shape of each step. Those of a run share one copy.
class StepShapes {
 public:
  size_t size() const { return runs_.size(); }
  bool empty() const { return runs_.empty(); }
  const StepShape& operator[](int64_t step) const {
    return shapes_[runs_[step]];
  }

  void Append(const StepShape& shape, int64_t steps) {
    shapes_.push_back(shape);
    runs_.insert(runs_.end(), steps, shapes_.size() - 1);
  }
  void Truncate(int64_t steps) { runs_.resize(steps); }
  void Clear() {
    runs_.clear();
    shapes_.clear();
  }

 private:
  std::vector<StepShape> shapes_;
  // By step: an index of `shapes_`.
  std::vector<uint32_t> runs_;
};

// A slot's part for one device group. While the slot is being sent, only that
// group's thread uses it.
struct SlotMemory {
  int64_t capacity() const {
    return buffers.capacity() + second_pass_buffers.capacity();
  }

  // What the packer places.
  TransferBuffers buffers;
  // What the second pass writes. They can grow after `buffers` are filled.
  TransferBuffers second_pass_buffers;
  // By field: the work for its launcher, if it has one.
  std::vector<std::vector<PlacedShare>> shares;
  // See FieldWork.
  std::vector<RowOrder> source_rows;
  // Recorded after the copies and launches. The host may rewrite the pinned
  // memory once it is done.
  std::unique_ptr<Event> ready;
  // Around the copy and the launches, if this slot is one that is timed.
  std::unique_ptr<Timer> timer;
  // What has been sent, until it is counted.
  struct Sent {
    int64_t bytes;
    // The timer's reading times this stands for the slots since the last that
    // was timed. It is 0 if this one was not.
    double weight;
  };
  std::optional<Sent> sent;
  // Around the device operators after that, if there are any.
  std::unique_ptr<Timer> decoding_timer;
  // The earliest that this device has met. Devices work in parallel, so the
  // slot is cut short only when all are done.
  std::optional<StepFailure> failure;
};

struct Slot {
  explicit Slot(MemoryPool& pool) : arena(pool) {}
  static absl::StatusOr<std::unique_ptr<Slot>> Create(const PhysicalPlan& plan);

  // Waits until no stream uses the slot's memory.
  absl::Status AwaitIdle() const;
  absl::Status AwaitReady() const;
  // Grows one of a group's sets of buffers, if it must, once the slot is idle.
  absl::Status MakeRoom(const PhysicalPlan& plan, size_t group,
                        TransferBuffers& buffers,
                        const RegionSizes& sizes) const;
  // Whether anything travels to that device group's device.
  bool Sends(size_t group) const {
    const RegionSizes& used = groups[group].buffers.used();
    return used.staged > 0 || used.device > 0 ||
           groups[group].second_pass_buffers.used().staged > 0;
  }
  int64_t GlobalRows(int64_t step) const {
    return rows_of_all_workers.empty() ? steps[step].rows
                                       : rows_of_all_workers[step];
  }
  // Where the fill writes a replica's whole rows of a field that is counted.
  const std::byte* FilledRows(const PhysicalPlan& plan, int64_t step,
                              int replica, size_t field) const {
    const size_t share = step * plan.strategy->replicas() + replica;
    return addresses[share * plan.routes.size() + field].host;
  }

  // About what it takes beyond the memory that was set aside for it.
  int64_t VaryingBytes(const PhysicalPlan& plan) const;

  // Follows the fill.
  void MoveSharesApart();
  // Replaces that step and those after it with `error`, unless the slot ends
  // earlier.
  void EndAt(int64_t step, absl::Status error);
  // The steps that this device group has to complete.
  int64_t StepsFor(size_t group) const;
  // As EndAt, but for the thread of that group.
  void FailOn(size_t group, int64_t step, absl::Status error);
  void EndAtDeviceFailures();
  // Forgets the steps.
  void Clear();
  // Clears it, and frees its memory if slots grow on demand. It must be idle.
  void Shrink(const PhysicalPlan& plan);
  // Releases what the steps were made from. Not before the slot has been sent,
  // since launchers read `rows`.
  void DropSources();

  std::vector<SlotMemory> groups;
  // By replica core: recorded on its stream when the last step has been
  // released. The memory that the trainer sees may be rewritten once these are
  // done.
  std::vector<std::unique_ptr<Event>> released;

  // `range.error` is what follows the last of `steps`.
  StepRange range;
  StepShapes steps;
  // By step. Empty unless a Lockstep has set them.
  std::vector<int64_t> rows_of_all_workers;
  TokenCounts tokens;
  // By step, then replica, then field.
  std::vector<Address> addresses;
  // Small shares that the fill writes end to end, and their aligned places.
  struct Move {
    const std::byte* from;
    std::byte* to;
    int64_t bytes;
  };
  std::vector<Move> moves;
  // By step, then replica core, then tensor; empty unless a path has tiles.
  std::vector<CoreTensor> core_tensors;
  // By step, then replica.
  std::vector<PlacedShare> second_pass_shares;
  // By step, then replica; see FeedOptions::row_sources.
  std::vector<std::vector<std::string>> row_sources;
  // With `range`, these keep alive what `fill` reads and strings point to.
  Block rows;
  Arena arena;
  Fill fill{Fill::OnFailure::kFindEarliest};

  // The steps that have not been released, and one for the feed while it hands
  // them out. Meanwhile the slot keeps its ring alive.
  std::atomic<int64_t> holders = 0;
  std::shared_ptr<Ring> ring;
  // For ReadyQueue.
  Slot* next_ready = nullptr;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_SLOT_H_
