// Scopes by which a thread says which feed it works for, and what it does.

#ifndef MIRRORFEED_BASE_TRACE_SCOPE_H_
#define MIRRORFEED_BASE_TRACE_SCOPE_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/interface/feed_context.h"
#include "base/interface/meter.h"
#include "base/interface/mutex.h"

namespace mirrorfeed::internal {

// While one lives, its thread works for that feed. The context may be null.
class ContextScope {
 public:
  explicit ContextScope(std::shared_ptr<FeedContext> feed_context,
                        bool is_ahead = false);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  friend class FeedContext;
  friend class TraceScope;
  using Time = std::chrono::steady_clock::time_point;

  // This thread's, or null.
  static const ContextScope* Innermost();

  // The time since the last change of meter.
  Tally Running(Time now) const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddTo(std::vector<Tally>& tallies) const;

  std::shared_ptr<FeedContext> feed_context_;
  ContextScope* const outer_;
  const bool is_ahead_;
  size_t meter_count_ = 0;
  // Others take it only to report, so the thread counts without contention.
  mutable Mutex mutex_;
  std::string_view activity_ ABSL_GUARDED_BY(mutex_);
  Meter meter_ ABSL_GUARDED_BY(mutex_) = Meter::kPlanning;
  Time since_ ABSL_GUARDED_BY(mutex_) = std::chrono::steady_clock::now();
  std::vector<Tally> tallies_ ABSL_GUARDED_BY(mutex_);
};

// Says what this thread does: for the profile, for NVTX, and for the report of
// a stall. The innermost one counts. It costs a few allocations' time, so it is
// not for each row.
class TraceScope {
 public:
  // For a stage. Its label outlives this.
  TraceScope(const std::string& label, Meter meter)
      : TraceScope(meter, label.c_str(), label) {}
  // With what a stall should name, if not what it named before.
  explicit TraceScope(Meter meter, std::string_view activity = {})
      : TraceScope(meter, NameOf(meter), activity) {}
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope();

  void Count(int64_t rows, int64_t bytes) {
    done_.rows += rows;
    done_.bytes += bytes;
  }

 private:
  TraceScope(Meter meter, const char* name, std::string_view activity);

  // Exchanges these with the thread's, and returns when.
  ContextScope::Time Swap();

  ContextScope* const thread_;
  Meter meter_;
  std::string_view activity_;
  const bool keeps_activity_;
  ContextScope::Time start_;
  Tally done_;
};

// Counts the CPU time that a feed's ordering thread spends on a parallel job,
// which is no part of the feed's serial work. It costs two system calls.
class SharedWorkTimer {
 public:
  SharedWorkTimer();
  SharedWorkTimer(const SharedWorkTimer&) = delete;
  SharedWorkTimer& operator=(const SharedWorkTimer&) = delete;
  ~SharedWorkTimer();

 private:
  // Null if it does not count this time.
  std::shared_ptr<FeedContext> feed_ = FeedContext::Current();
  int64_t start_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_TRACE_SCOPE_H_
