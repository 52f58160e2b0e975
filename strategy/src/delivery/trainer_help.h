#ifndef MIRRORFEED_STRATEGY_DELIVERY_TRAINER_HELP_H_
#define MIRRORFEED_STRATEGY_DELIVERY_TRAINER_HELP_H_

#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "base/interface/mutex.h"
#include "runtime/interface/executor/job.h"
#include "strategy/src/plan/physical_plan.h"

namespace mirrorfeed::internal {

// A trainer that does little but wait for its feed runs the fills' tasks
// meanwhile, in place of one worker. Then no thread sleeps or is woken between
// slots, which otherwise takes a fifth of the time of quick ones.
class TrainerHelp {
 public:
  explicit TrainerHelp(const PhysicalPlan& plan) : plan_(plan) {}

  // For any thread.

  // Whether the trainer would take a task now.
  bool is_available() const { return is_available_; }
  void Offer(std::shared_ptr<Job> fill);
  bool has_tasks() { return OldestWithTasks() != nullptr; }

  // For the trainer.

  // It asks for a slot, or has been given one.
  void Arrive(Clock::time_point now, Clock::time_point deadline);
  void Leave(Clock::time_point now);
  // Runs tasks until `is_done`, or until there has been none for a moment.
  void RunUntil(absl::FunctionRef<bool()> is_done);

 private:
  bool CanRunTasks(Clock::time_point deadline) const;
  std::shared_ptr<Job> OldestWithTasks();

  const PhysicalPlan& plan_;
  std::atomic<bool> is_available_ = false;
  std::atomic<int64_t> offers_ = 0;
  Mutex mutex_;
  std::vector<std::shared_ptr<Job>> fills_ ABSL_GUARDED_BY(mutex_);

  // Moving averages of the trainer's time for each slot, and its last change.
  Clock::duration waiting_ = {};
  Clock::duration away_ = {};
  Clock::time_point since_ = Clock::now();
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_TRAINER_HELP_H_
