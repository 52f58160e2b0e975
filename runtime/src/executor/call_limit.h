// How `num_parallel_calls` is kept to. It bounds one stage's calls, and leaves
// the other stages of the same fill all their threads.

#ifndef MIRRORFEED_RUNTIME_EXECUTOR_CALL_LIMIT_H_
#define MIRRORFEED_RUNTIME_EXECUTOR_CALL_LIMIT_H_

#include <cstdint>

#include "base/interface/mutex.h"
#include "base/interface/trace_scope.h"

namespace mirrorfeed::internal {

// A counting semaphore. Thread-safe.
class CallLimit {
 public:
  // Waits for its turn. Only running calls hold one, so this cannot wait for a
  // worker that never comes.
  class Permit {
   public:
    explicit Permit(CallLimit& limit) : limit_(limit) { limit.Acquire(); }
    Permit(const Permit&) = delete;
    Permit& operator=(const Permit&) = delete;
    ~Permit() { limit_.Release(); }

   private:
    CallLimit& limit_;
  };

  explicit CallLimit(int64_t calls) : free_(calls) {}

 private:
  void Acquire() {
    const MutexLock lock(mutex_);
    if (free_ == 0) {
      const TraceScope waiting(Meter::kAwaitingThreads);
      while (free_ == 0) released_.Wait(mutex_);
    }
    --free_;
  }

  void Release() {
    const MutexLock lock(mutex_);
    ++free_;
    released_.NotifyOne();
  }

  Mutex mutex_;
  CondVar released_;
  int64_t free_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_EXECUTOR_CALL_LIMIT_H_
