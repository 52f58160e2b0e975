#ifndef MIRRORFEED_STRATEGY_ABORT_SIGNAL_H_
#define MIRRORFEED_STRATEGY_ABORT_SIGNAL_H_

#include <stop_token>

#include "absl/status/status.h"
#include "base/interface/fork.h"
#include "base/interface/mutex.h"

namespace mirrorfeed::internal {

// The failure that ends a strategy: its feeds, its collectives and its cluster.
// Only the first is kept. In a child of fork() it is always raised.
// Thread-safe.
class AbortSignal {
 public:
  // Returns the first failure. Callbacks of token() run on this thread.
  absl::Status Raise(const absl::Status& failure) {
    if (failure.ok() || !process_.is_current()) return failure;
    {
      const MutexLock lock(mutex_);
      failure_.Update(failure);
    }
    raised_.request_stop();
    return status();
  }

  absl::Status status() const {
    if (!process_.is_current()) return process_.Check();
    if (!raised_.stop_requested()) return absl::OkStatus();
    const MutexLock lock(mutex_);
    return failure_;
  }

  const OwningProcess& process() const { return process_; }
  std::stop_token token() const { return raised_.get_token(); }

 private:
  OwningProcess process_;
  mutable Mutex mutex_;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  std::stop_source raised_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_ABORT_SIGNAL_H_
