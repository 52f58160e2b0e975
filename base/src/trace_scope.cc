#include "base/interface/trace_scope.h"

#include <unistd.h>

#include <utility>

#if MIRRORFEED_HAS_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace mirrorfeed::internal {
namespace {

thread_local WorkingFor* innermost_work = nullptr;

}  // namespace

const WorkingFor* WorkingFor::Innermost() { return innermost_work; }

WorkingFor::WorkingFor(std::shared_ptr<Client> client, bool is_ahead)
    : client_(std::move(client)), outer_(innermost_work), is_ahead_(is_ahead) {
  if (client_ != nullptr) {
    const std::lock_guard lock(client_->mutex_);
    tallies_.resize(client_->tallies_.size());
    client_->threads_.push_back(this);
  }
  innermost_work = this;
}

WorkingFor::~WorkingFor() {
  innermost_work = outer_;
  if (client_ == nullptr) return;
  const std::lock_guard lock(client_->mutex_);
  AddTo(client_->tallies_);
  std::erase(client_->threads_, this);
}

Tally WorkingFor::Running(Time now) const {
  return is_ahead_ ? Tally{.time_ahead = now - since_}
                   : Tally{.time = now - since_};
}

void WorkingFor::AddTo(std::vector<Tally>& tallies) const {
  const std::lock_guard lock(mutex_);
  for (size_t i = 0; i < tallies_.size(); ++i) tallies[i].Add(tallies_[i]);
  tallies[IndexOf(meter_)].Add(Running(std::chrono::steady_clock::now()));
}

Doing::Doing(Meter meter, [[maybe_unused]] const char* name,
             std::string_view activity)
    // A table may outlive the feed that numbered its meter.
    : thread_(innermost_work != nullptr &&
                      IndexOf(meter) < innermost_work->tallies_.size()
                  ? innermost_work
                  : nullptr),
      meter_(meter),
      activity_(activity) {
  if (thread_ == nullptr) return;
  if (activity.empty()) activity_ = thread_->activity_;
  start_ = Swap();
#if MIRRORFEED_HAS_CUDA
  nvtxRangePushA(name);
#endif
}

Doing::~Doing() {
  if (thread_ == nullptr) return;
#if MIRRORFEED_HAS_CUDA
  nvtxRangePop();
#endif
  const WorkingFor::Time end = Swap();
  Client& client = *thread_->client_;
  if (!client.keeps_spans_) return;
  thread_local const int32_t thread_id = gettid();
  const std::lock_guard lock(client.mutex_);
  if (client.spans_.size() < Client::kMostSpans) {
    client.spans_.push_back({meter_, thread_id, start_, end});
  }
}

WorkingFor::Time Doing::Swap() {
  const std::lock_guard lock(thread_->mutex_);
  const WorkingFor::Time now = std::chrono::steady_clock::now();
  Tally& tally = thread_->tallies_[IndexOf(thread_->meter_)];
  tally.Add(thread_->Running(now));
  tally.Add(done_);
  thread_->since_ = now;
  std::swap(thread_->meter_, meter_);
  std::swap(thread_->activity_, activity_);
  return now;
}

}  // namespace mirrorfeed::internal
