// One buffer of the ring, and the steps that are in it.

#ifndef MIRRORFEED_STRATEGY_SRC_FEED_SLOT_H_
#define MIRRORFEED_STRATEGY_SRC_FEED_SLOT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "base/src/buffer.h"
#include "runtime/src/executor/fill.h"
#include "runtime/src/graph/sequencer.h"
#include "strategy/src/devices/device.h"
#include "strategy/src/feed/blueprint.h"

namespace mirrorfeed::internal {

// Where one replica's tensor lies. Either may be null.
struct Address {
  std::byte* host = nullptr;
  std::byte* device = nullptr;
};

// One replica's share of a flat field. Its size shows only once it has been
// written, so it is written as items, which point to their values.
struct FlatShare {
  size_t field = 0;
  size_t lane = 0;
  size_t address = 0;  // The entry of `addresses` that its values will have.
  const std::byte* items = nullptr;
  int64_t item_count = 0;
  Address offsets;
  // The last offset: the first dimension of its values.
  int64_t length = 0;
};

// A slot's memory for one device.
struct SlotMemory {
  // Makes sure of so much room. What it grows must not be in use.
  absl::Status Reserve(Device& device, const RegionSizes& sizes);
  bool Holds(const RegionSizes& sizes) const;
  // Hands out the next bytes of a region.
  Address Take(Region region, int64_t bytes);

  Buffer host;
  Buffer pinned;
  Buffer staged;  // The device's copy of `pinned`.
  Buffer gathered;
  RegionSizes used;
  // The launches that follow the copy.
  std::vector<ResidentGather> gathers;
  // Recorded after those. The host may rewrite `pinned` once it is done.
  std::unique_ptr<Event> ready;
};

struct Slot {
  static absl::StatusOr<std::unique_ptr<Slot>> Create(
      const Blueprint& blueprint);

  // Waits until no stream uses the slot's memory.
  absl::Status AwaitIdle() const;
  absl::Status AwaitReady() const;
  // Forgets the steps.
  void Clear();
  // Lets go of what the steps were made from.
  void DropSources();

  std::vector<SlotMemory> lanes;
  // By lane: the values of flat fields. They have no event of their own.
  std::vector<SlotMemory> flat_lanes;
  // By replica: recorded on its stream when the last step has been released.
  // The memory that the trainer sees may be rewritten once these are done.
  std::vector<std::unique_ptr<Event>> released;

  // `stretch.error` is what follows the last of `steps`.
  Stretch stretch;
  std::vector<StepShape> steps;
  // By step, then replica, then field.
  std::vector<Address> addresses;
  // By step, then replica, then flat field.
  std::vector<FlatShare> flat_shares;
  // With `stretch`, these keep alive what `fill` reads and strings point to.
  Block rows;
  Arena arena;
  Fill fill{Fill::OnFailure::kFindEarliest};

  // The steps that are held, and one for the feed while it hands them out.
  std::atomic<int64_t> holders = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_FEED_SLOT_H_
