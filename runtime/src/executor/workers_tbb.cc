#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "base/interface/mutex.h"
#include "runtime/interface/executor/workers.h"

namespace mirrorfeed::internal {

namespace {

// oneTBB may keep a task for ever, so a task has only a number, and owns
// nothing.
class WorkRegistry {
 public:
  static WorkRegistry& Get() {
    static auto& registry = *new WorkRegistry();
    return registry;
  }

  int64_t Add(std::function<void()> work) {
    const MutexLock lock(mutex_);
    works_[++last_number_] =
        std::make_shared<std::function<void()>>(std::move(work));
    return last_number_;
  }

  void Remove(int64_t number) {
    const MutexLock lock(mutex_);
    works_.erase(number);
  }

  // Null once it has been removed.
  std::shared_ptr<std::function<void()>> Find(int64_t number) {
    const MutexLock lock(mutex_);
    const auto found = works_.find(number);
    return found != works_.end() ? found->second : nullptr;
  }

 private:
  Mutex mutex_;
  std::map<int64_t, std::shared_ptr<std::function<void()>>> works_
      ABSL_GUARDED_BY(mutex_);
  int64_t last_number_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace

struct Workers::Pool {
  int64_t work_number = 0;
  std::optional<tbb::global_control> raised_limit;
  tbb::task_arena arena;
};

Workers::Workers(int wanted, std::function<void()> work)
    : pool_(std::make_unique<Pool>()) {
  pool_->work_number = WorkRegistry::Get().Add(std::move(work));
  // oneTBB's limit counts one thread that is not a worker. The lowest of all
  // requests holds, so this cannot override the host program.
  constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;
  if (wanted + 1 > tbb::info::default_concurrency()) {
    pool_->raised_limit.emplace(kLimit, wanted + 1);
  }
  // An arena that asks for more makes oneTBB print a warning.
  count_ = std::min(
      wanted, static_cast<int>(tbb::global_control::active_value(kLimit)) - 1);
  if (count_ > 0) pool_->arena.initialize(count_, /*reserved_for_masters=*/0);
}

Workers::~Workers() { WorkRegistry::Get().Remove(pool_->work_number); }

void Workers::Call() {
  pool_->arena.enqueue([number = pool_->work_number] {
    if (const auto work = WorkRegistry::Get().Find(number)) (*work)();
  });
}

}  // namespace mirrorfeed::internal
