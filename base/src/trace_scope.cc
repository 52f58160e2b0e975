#include "base/interface/trace_scope.h"

#include <unistd.h>

#include <ctime>
#include <utility>

#include "base/interface/mutex.h"

#if MIRRORFEED_HAS_CUDA
#include <nvtx3/nvToolsExt.h>

#include <new>
#endif

namespace mirrorfeed::internal {
namespace {

thread_local ContextScope* innermost_work = nullptr;

int64_t ThreadCpuNanoseconds() {
  timespec time = {};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

const ContextScope* ContextScope::Innermost() { return innermost_work; }

ContextScope::ContextScope(std::shared_ptr<FeedContext> feed_context,
                           bool is_ahead)
    : feed_context_(std::move(feed_context)),
      outer_(innermost_work),
      is_ahead_(is_ahead) {
  try {
    if (feed_context_ != nullptr) {
      const MutexLock lock(feed_context_->mutex_);
      meter_count_ = feed_context_->tallies_.size();
      tallies_.resize(meter_count_);
      feed_context_->threads_.push_back(this);
    }
  } catch (const std::bad_alloc&) {
    // The work goes on uncounted, since a worker has nobody to throw to.
    feed_context_ = nullptr;
  }
  innermost_work = this;
}

ContextScope::~ContextScope() {
  innermost_work = outer_;
  if (feed_context_ == nullptr) return;
  const MutexLock lock(feed_context_->mutex_);
  AddTo(feed_context_->tallies_);
  std::erase(feed_context_->threads_, this);
}

Tally ContextScope::Running(Time now) const {
  return is_ahead_ ? Tally{.time_ahead = now - since_}
                   : Tally{.time = now - since_};
}

void ContextScope::AddTo(std::vector<Tally>& tallies) const {
  const MutexLock lock(mutex_);
  for (size_t i = 0; i < tallies_.size(); ++i) tallies[i].Add(tallies_[i]);
  tallies[IndexOf(meter_)].Add(Running(std::chrono::steady_clock::now()));
}

TraceScope::TraceScope(Meter meter, [[maybe_unused]] const char* name,
                       std::string_view activity)
    // A table may outlive the feed that numbered its meter.
    : thread_(innermost_work != nullptr &&
                      IndexOf(meter) < innermost_work->meter_count_
                  ? innermost_work
                  : nullptr),
      meter_(meter),
      activity_(activity),
      keeps_activity_(activity.empty()) {
  if (thread_ == nullptr) return;
  start_ = Swap();
#if MIRRORFEED_HAS_CUDA
  nvtxRangePushA(name);
#endif
}

TraceScope::~TraceScope() {
  if (thread_ == nullptr) return;
#if MIRRORFEED_HAS_CUDA
  nvtxRangePop();
#endif
  const ContextScope::Time end = Swap();
  FeedContext& feed_context = *thread_->feed_context_;
  if (!feed_context.keeps_spans_) return;
  thread_local const int32_t thread_id = gettid();
  const MutexLock lock(feed_context.mutex_);
  if (feed_context.spans_.size() < FeedContext::kMaxSpans) {
    feed_context.spans_.push_back({meter_, thread_id, start_, end});
  }
}

ContextScope::Time TraceScope::Swap() {
  const MutexLock lock(thread_->mutex_);
  const ContextScope::Time now = std::chrono::steady_clock::now();
  Tally& tally = thread_->tallies_[IndexOf(thread_->meter_)];
  tally.Add(thread_->Running(now));
  tally.Add(done_);
  thread_->since_ = now;
  std::swap(thread_->meter_, meter_);
  if (!keeps_activity_) std::swap(thread_->activity_, activity_);
  return now;
}

SharedWorkTimer::SharedWorkTimer() {
  if (feed_ != nullptr && !feed_->counts_shared_time_) feed_ = nullptr;
  if (feed_ != nullptr) start_ = ThreadCpuNanoseconds();
}

SharedWorkTimer::~SharedWorkTimer() {
  if (feed_ != nullptr)
    feed_->shared_nanoseconds_ += ThreadCpuNanoseconds() - start_;
}

}  // namespace mirrorfeed::internal
