#include "strategy/src/delivery/trainer_help.h"

#include <thread>
#include <utility>

#include "base/interface/trace_scope.h"
#include "io/interface/bus_errors.h"

namespace mirrorfeed::internal {
namespace {

// About what it costs to sleep and be woken.
constexpr std::chrono::microseconds kSpinTime{50};

// Moves `average` towards the time from `since` to `now`.
void AddInterval(Clock::time_point& since, Clock::time_point now,
                 Clock::duration& average) {
  constexpr int kSlots = 8;
  average += (now - std::exchange(since, now) - average) / kSlots;
}

}  // namespace

void TrainerHelp::Offer(std::shared_ptr<Job> fill) {
  const MutexLock lock(mutex_);
  std::erase_if(fills_, [](const auto& job) { return !job->has_unclaimed(); });
  fills_.push_back(std::move(fill));
  ++offers_;
}

void TrainerHelp::Arrive(Clock::time_point now, Clock::time_point deadline) {
  AddInterval(since_, now, away_);
  // While the trainer is away, the feed is one thread short. That costs less
  // than sleeping and waking do, if it is away for little of the time or never
  // for long.
  const bool is_idle =
      waiting_ > 2 * away_ || (away_ < 2 * kSpinTime && 8 * waiting_ > away_);
  const bool is_available = is_idle && CanRunTasks(deadline);
  if (is_available != is_available_) is_available_ = is_available;
}

void TrainerHelp::Leave(Clock::time_point now) {
  AddInterval(since_, now, waiting_);
}

// A read of a file may hang past any deadline, or raise SIGBUS.
bool TrainerHelp::CanRunTasks(Clock::time_point deadline) const {
  return !plan_.files->has_files() ||
         (deadline == Clock::time_point::max() && !BlocksBusErrors());
}

void TrainerHelp::RunUntil(absl::FunctionRef<bool()> is_done) {
  while (!is_done()) {
    const int64_t offers = offers_;
    if (const std::shared_ptr<Job> fill = OldestWithTasks()) {
      const ContextScope work(plan_.feed_context);
      while (fill->RunOne() && !is_done()) continue;
      continue;
    }
    const Clock::time_point give_up = Clock::now() + kSpinTime;
    while (offers_ == offers && !is_done()) {
      if (Clock::now() > give_up) return;
      std::this_thread::yield();
    }
  }
}

std::shared_ptr<Job> TrainerHelp::OldestWithTasks() {
  const MutexLock lock(mutex_);
  for (const std::shared_ptr<Job>& fill : fills_) {
    if (fill->has_unclaimed()) return fill;
  }
  return nullptr;
}

}  // namespace mirrorfeed::internal
