// One buffer of the ring, and the steps that are in it.

#ifndef MIRRORFEED_STRATEGY_DELIVERY_SLOT_H_
#define MIRRORFEED_STRATEGY_DELIVERY_SLOT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/buffer.h"
#include "devices/interface/device.h"
#include "mirrorfeed/placement.h"
#include "runtime/interface/executor/fill.h"
#include "runtime/interface/graph/sequencer.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Where one replica's tensor lies. Either may be null.
struct Address {
  std::byte* host = nullptr;
  std::byte* device = nullptr;
};

// What one core has of a field whose route is listed.
struct ListedTensor {
  // None if the core does not hold it.
  std::optional<Tile> tile;
  DType dtype = DType::kBool;
  Address address;
};

// One replica's share of a late field, as the fill writes it.
struct LateShare {
  int64_t step = 0;
  int replica = 0;
  size_t field = 0;
  int64_t rows = 0;  // With any padding.
  const std::byte* bytes = nullptr;
};

// One replica's share of a field that its device decodes.
struct ImageShare {
  int64_t step = 0;
  size_t group = 0;
  size_t field = 0;
  Share share;
  // The place of the step among the slot's `rows`, if it is there.
  std::optional<int64_t> first_row;
  // One ImageJob for each row but padding.
  const std::string_view* jobs = nullptr;
  std::byte* out = nullptr;
};

// An error, and the step of a slot that it takes the place of.
struct StepFailure {
  int64_t step;
  absl::Status error;
};

// A slot's memory for one device.
struct SlotMemory {
  // Makes sure of so much room. What it grows must not be in use.
  absl::Status Reserve(const PhysicalPlan& plan, size_t group,
                       const RegionSizes& sizes);
  int64_t bytes() const {
    return host.size() + pinned.size() + staged.size() + gathered.size();
  }
  void Free();
  bool Holds(const RegionSizes& sizes) const;
  // Hands out the next bytes of a region.
  Address Take(Region region, int64_t bytes);

  Buffer host;
  Buffer pinned;
  Buffer staged;  // The device's copy of `pinned`.
  Buffer gathered;
  // Those that they have replaced: at most twice their size in all.
  std::vector<Buffer> outgrown;
  RegionSizes used;
  // The launches that follow the copy.
  std::vector<ResidentGather> gathers;
  // Recorded after those. The host may rewrite `pinned` once it is done.
  std::unique_ptr<Event> ready;
  // Around the copy and the launches, and the bytes of that copy, until the
  // time has been counted.
  std::unique_ptr<Timer> timer;
  std::optional<int64_t> timed_bytes;
  // Around the decoding of images after that, if there is any.
  std::unique_ptr<Timer> decoding_timer;
  // The earliest that this device has met. Devices work side by side, so the
  // slot is cut short only when all are done.
  std::optional<StepFailure> failure;
};

struct Slot {
  explicit Slot(MemoryPool& pool) : arena(pool) {}
  static absl::StatusOr<std::unique_ptr<Slot>> Create(const PhysicalPlan& plan);

  // Waits until no stream uses the slot's memory.
  absl::Status AwaitIdle() const;
  absl::Status AwaitReady() const;
  // Whether anything travels to that device group's device.
  bool Sends(size_t group) const {
    return groups[group].used.staged > 0 || groups[group].used.gathered > 0 ||
           late_groups[group].used.staged > 0;
  }
  int64_t GlobalRows(int64_t step) const {
    return rows_of_all_workers.empty() ? steps[step].rows
                                       : rows_of_all_workers[step];
  }

  // About what it takes beyond the memory that was set aside for it.
  int64_t VaryingBytes(const PhysicalPlan& plan) const;

  // Has `error` come in the place of that step, unless it has ended earlier.
  void EndAt(int64_t step, absl::Status error);
  // The steps that this device group has to complete.
  int64_t StepsFor(size_t group) const;
  // As EndAt, but for the thread of that group.
  void FailOn(size_t group, int64_t step, absl::Status error);
  void EndAtDeviceFailures();
  // Forgets the steps.
  void Clear();
  // That, and frees the memory too if slots grow as they need. It must be idle.
  void Shrink(const PhysicalPlan& plan);
  // Lets go of what the steps were made from.
  void DropSources();

  std::vector<SlotMemory> groups;
  // By device group: what the second pass writes. They have no event of their
  // own.
  std::vector<SlotMemory> late_groups;
  // By replica core: recorded on its stream when the last step has been
  // released. The memory that the trainer sees may be rewritten once these are
  // done.
  std::vector<std::unique_ptr<Event>> released;

  // `range.error` is what follows the last of `steps`.
  StepRange range;
  std::vector<StepShape> steps;
  // By step, where a Lockstep has told.
  std::vector<int64_t> rows_of_all_workers;
  // By step, then replica, then field.
  std::vector<Address> addresses;
  // By step, then replica core, then tensor; if the physical plan lists any.
  std::vector<ListedTensor> listed;
  std::vector<LateShare> late_shares;
  std::vector<ImageShare> image_shares;
  // With `range`, these keep alive what `fill` reads and strings point to.
  Block rows;
  Arena arena;
  Fill fill{Fill::OnFailure::kFindEarliest};

  // The steps that are held, and one for the feed while it hands them out.
  std::atomic<int64_t> holders = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_SLOT_H_
