#include "base/src/client.h"

#include <unistd.h>

#include <algorithm>

#if MIRRORFEED_HAS_CUDA
#include <nvtx3/nvToolsExt.h>
#endif

namespace mirrorfeed::internal {
namespace {

thread_local WorkingFor* innermost_work = nullptr;

// The tallies never grow, so that counting cannot fail.
constexpr size_t kMostMeters = 1024;
constexpr size_t kMetersForInnerPipelines = 16;

}  // namespace

Client::Client(BudgetPtr memory, bool keeps_spans)
    : memory_(std::move(memory)),
      keeps_spans_(keeps_spans),
      tallies_(IndexOf(Meter::kFirstStage) + kMetersForInnerPipelines) {
  if (keeps_spans) spans_.reserve(kMostSpans);
}

std::shared_ptr<Client> Client::Current() {
  return innermost_work != nullptr ? innermost_work->client_ : nullptr;
}

const BudgetPtr& Client::CurrentBudget() {
  static const auto& none = *new BudgetPtr();
  return innermost_work != nullptr && innermost_work->client_ != nullptr
             ? innermost_work->client_->memory_
             : none;
}

std::set<std::string> Client::Activities() const {
  std::set<std::string> activities;
  const std::lock_guard lock(mutex_);
  for (const WorkingFor* thread : threads_) {
    const std::lock_guard held(thread->mutex_);
    if (!thread->activity_.empty()) activities.emplace(thread->activity_);
  }
  return activities;
}

void Client::AddMeter(const std::string& label) {
  const std::lock_guard lock(mutex_);
  if (tallies_.size() == kMostMeters || stages_.contains(label)) return;
  tallies_.emplace_back();
  FindOrAdd(label);
}

Meter Client::MeterFor(std::string_view label) {
  const std::shared_ptr<Client> client = Current();
  if (client == nullptr) return Meter::kPlanning;
  const std::lock_guard lock(client->mutex_);
  const auto known = client->stages_.find(label);
  if (known != client->stages_.end()) return known->second;
  return client->FindOrAdd("inner " +
                           std::string(label.substr(0, label.find('('))));
}

Meter Client::FindOrAdd(const std::string& name) {
  const size_t next = IndexOf(Meter::kFirstStage) + stages_.size();
  if (next == tallies_.size() && !stages_.contains(name)) {
    return Meter::kPlanning;
  }
  return stages_.try_emplace(name, static_cast<Meter>(next)).first->second;
}

std::vector<std::string> Client::MeterNames() const {
  const std::lock_guard lock(mutex_);
  std::vector<std::string> names(tallies_.size());
  for (size_t i = 0; i < IndexOf(Meter::kFirstStage); ++i) {
    names[i] = NameOf(static_cast<Meter>(i));
  }
  for (const auto& [name, meter] : stages_) names[IndexOf(meter)] = name;
  return names;
}

std::vector<Tally> Client::Tallies() const {
  const std::lock_guard lock(mutex_);
  std::vector<Tally> tallies = tallies_;
  for (const WorkingFor* thread : threads_) thread->AddTo(tallies);
  return tallies;
}

std::vector<Span> Client::TakeSpans() {
  const std::lock_guard lock(mutex_);
  std::vector<Span> spans = spans_;
  spans_.clear();
  return spans;
}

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
