// Feeds share threads. A FeedContext counts the time that they spend on one
// feed, and can tell what each is doing for it.

#ifndef MIRRORFEED_BASE_FEED_CONTEXT_H_
#define MIRRORFEED_BASE_FEED_CONTEXT_H_

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/interface/meter.h"
#include "base/interface/mutex.h"

namespace mirrorfeed::internal {

class ContextScope;

// Thread-safe.
class FeedContext {
 public:
  // Later spans are dropped, until these have been taken.
  static constexpr size_t kMaxSpans = size_t{1} << 20;

  explicit FeedContext(bool keeps_spans = false);

  // The one that this thread works for, or null.
  static std::shared_ptr<FeedContext> Current();

  // What its threads are doing now, each once.
  std::set<std::string> Activities() const;

  // Gives a stage of the plan a meter of its own, before any thread works.
  void AddMeter(const std::string& label);
  // The current feed context's meter for a stage. Those of inner pipelines,
  // which may be countless, share one whatever their arguments.
  static Meter MeterFor(std::string_view label);

  // Both are by meter, and the tallies are up to this moment.
  std::vector<std::string> MeterNames() const;
  std::vector<Tally> Tallies() const;

  std::vector<Span> TakeSpans();

  // See SharedWorkTimer. It is counted only once somebody has asked.
  void StartCountingSharedTime() { counts_shared_time_ = true; }
  std::chrono::nanoseconds shared_time() const {
    return std::chrono::nanoseconds(shared_nanoseconds_);
  }

 private:
  friend class ContextScope;
  friend class SharedWorkTimer;
  friend class TraceScope;

  Meter FindOrAdd(const std::string& name)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const bool keeps_spans_;
  std::atomic<bool> counts_shared_time_ = false;
  std::atomic<int64_t> shared_nanoseconds_ = 0;
  mutable Mutex mutex_;
  std::vector<const ContextScope*> threads_ ABSL_GUARDED_BY(mutex_);
  std::map<std::string, Meter, std::less<>> stages_ ABSL_GUARDED_BY(mutex_);
  // Of the threads that have left.
  std::vector<Tally> tallies_ ABSL_GUARDED_BY(mutex_);
  std::vector<Span> spans_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_FEED_CONTEXT_H_
