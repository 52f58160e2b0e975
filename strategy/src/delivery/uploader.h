#ifndef MIRRORFEED_STRATEGY_DELIVERY_UPLOADER_H_
#define MIRRORFEED_STRATEGY_DELIVERY_UPLOADER_H_

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "strategy/src/delivery/slot.h"
#include "strategy/src/paths/feed_device.h"
#include "strategy/src/paths/launcher.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// Sends filled slots to the device of one device group.
class Uploader {
 public:
  // One for each device group. It uploads the resident sources, and waits for
  // that. `plan` outlives them.
  static absl::StatusOr<std::vector<Uploader>> CreateAll(
      const PhysicalPlan& plan);

  bool HasLauncher(size_t field) const { return launchers_[field] != nullptr; }

  // Queues the copies and the launches that complete this device group of a
  // filled slot, whose sources must not have been dropped. It writes only that
  // group's SlotMemory, so the uploaders of a feed may run in parallel, each on
  // one thread at a time.
  absl::Status Send(Slot& slot);

 private:
  using Phase = absl::Status (Launcher::*)(FieldWork&);

  Uploader(const PhysicalPlan& plan,
           std::vector<std::unique_ptr<Launcher>> launchers, FeedDevice device);

  absl::Status Enqueue(Slot& slot);
  // See SlotMemory::Sent.
  double TimerWeight(int64_t steps);
  absl::Status EnqueueOperators(Slot& slot) const;
  absl::Status RunLaunchers(Phase phase, const std::vector<size_t>& fields,
                            Slot& slot) const;

  // By field. Null where a path has none.
  std::vector<std::unique_ptr<Launcher>> launchers_;
  // The fields of those that run our own kernels, and of the others.
  std::vector<size_t> kernel_fields_;
  std::vector<size_t> operator_fields_;
  Clock::time_point last_send_;
  int64_t untimed_slots_ = 0;
  int64_t untimed_steps_ = 0;
  // Last, so that its stream finishes before the launchers' memory is freed.
  FeedDevice device_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_UPLOADER_H_
