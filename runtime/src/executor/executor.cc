#include "runtime/interface/executor/executor.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "base/interface/mutex.h"
#include "base/interface/thread_name.h"
#include "base/interface/trace_scope.h"

namespace mirrorfeed::internal {

// The jobs that want help. A worker stays until there is none, so jobs that
// overlap cost no wake-up, and no more workers are ever asked for than exist.
class Executor::JobQueue {
 public:
  // Returns how many more workers should be woken.
  int64_t Push(std::shared_ptr<Job> job, int64_t wanted_workers,
               Priority priority, int64_t all_workers) {
    const MutexLock lock(mutex_);
    DropStaleEntries();
    entries_.insert(
        std::ranges::upper_bound(entries_, priority, {}, &Entry::priority),
        {std::move(job), wanted_workers, priority});
    const int64_t to_wake =
        std::min(wanted_workers, all_workers - awake_workers_);
    awake_workers_ += to_wake;
    return to_wake;
  }

  void Work() {
    [[maybe_unused]] thread_local const bool is_named =
        (NameThisThread(kWorkerThread), true);
    while (const std::shared_ptr<Job> job = JoinOrLeave()) {
      const ContextScope work(job->feed_context());
      while (job->RunOne()) {
      }
    }
  }

 private:
  struct Entry {
    std::shared_ptr<Job> job;
    int64_t wanted_workers;
    Priority priority;
  };

  void DropStaleEntries() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    std::erase_if(entries_, [](const Entry& entry) {
      return entry.wanted_workers == 0 || !entry.job->has_unclaimed();
    });
  }

  std::shared_ptr<Job> JoinOrLeave() {
    const MutexLock lock(mutex_);
    DropStaleEntries();
    if (entries_.empty()) {
      --awake_workers_;
      return nullptr;
    }
    --entries_.front().wanted_workers;
    return entries_.front().job;
  }

  Mutex mutex_;
  std::vector<Entry> entries_ ABSL_GUARDED_BY(mutex_);
  int64_t awake_workers_ ABSL_GUARDED_BY(mutex_) = 0;
};

Executor::Executor(int threads)
    : jobs_(std::make_shared<JobQueue>()),
      workers_(threads - 1, [jobs = jobs_] { jobs->Work(); }),
      io_(threads) {}

void Executor::Run(int64_t tasks, std::function<void(int64_t)> run) {
  const auto job = std::make_shared<Job>(tasks, std::move(run));
  Share(job, threads());
  job->Finish();
}

void Executor::Share(std::shared_ptr<Job> job, int64_t max_threads,
                     Priority priority) {
  const int64_t wanted =
      std::min({job->tasks(), max_threads - 1, int64_t{workers_.count()}});
  if (wanted <= 0) return;
  // Without the memory to ask for help, the job's owner finishes it alone.
  CatchExceptions([&] {
    for (int64_t left =
             jobs_->Push(std::move(job), wanted, priority, workers_.count());
         left > 0; --left)
      workers_.Call();
    return absl::OkStatus();
  }).IgnoreError();
}

}  // namespace mirrorfeed::internal
