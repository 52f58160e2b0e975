#include "strategy/src/delivery/lockstep.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/batch_table.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {
namespace {

constexpr std::string_view kSteps = "the other workers' next step";

TablePtr EmptyBatchOf(ElementSpec spec) {
  for (FieldSpec& field : spec) {
    std::ranges::replace(field.shape, kUnknownDim, int64_t{0});
    field.shape[0] = 0;
  }
  return MakeBatchTable(Layout::Make(std::move(spec)), Block());
}

}  // namespace

Lockstep::Lockstep(const Ring& ring, std::unique_ptr<Channel> channel)
    : ring_(ring),
      channel_(std::move(channel)),
      empty_batch_(EmptyBatchOf(ring.plan().properties().spec)) {}

bool Lockstep::IsReady() {
  if (round_ != nullptr && round_->Test().value_or(false)) Conclude();
  return round_ == nullptr;
}

absl::Status Lockstep::Begin(StepQueue& queue, int64_t wish, Slot& slot,
                             const std::stop_token& stop) {
  StepRange& range = slot.range;
  if (dry_at_) {
    range.start = *dry_at_;
    range.end.reset();
    range.next_epoch = next_epoch_;
  } else {
    queue.Next(max_steps_, range);
  }
  if (stop.stop_requested()) return absl::CancelledError("cancelled");
  std::vector<int64_t> rows;
  for (const Segment& steps : range.elements.segments())
    rows.insert(rows.end(), steps.size(),
                SharedFirstDim(steps.table->layout().spec()).value_or(0));
  // After an error the others go on, until its turn comes and they are told.
  Report report = {.steps = max_steps_, .wish = wish};
  if (dry_at_ || std::exchange(range.ends_epoch, false)) {
    report.steps = std::ssize(rows);
    report.ends_epoch = 1;
    dry_at_ = range.After(max_steps_);
    next_epoch_ = range.next_epoch;
    while (range.elements.size() < max_steps_)
      range.elements.Append({empty_batch_, RowOrder::Run(0, 1)});
  }
  if (ring_.plan().exchanges_loss_tokens()) {
    unposted_ = {report, std::move(rows)};
    return absl::OkStatus();
  }
  MF_RETURN_IF_ERROR(Post(report, std::move(rows)));
  slot_of_round_ = &slot;
  return absl::OkStatus();
}

absl::Status Lockstep::ReportLossTokens(Slot& slot) {
  std::optional<Unposted> own = std::exchange(unposted_, std::nullopt);
  if (!own) return absl::OkStatus();
  MF_RETURN_IF_ERROR(
      Post(own->report, std::move(own->rows), slot.tokens.step_loss_tokens));
  slot_of_round_ = &slot;
  return absl::OkStatus();
}

absl::Status Lockstep::Settle(Slot& slot, const std::stop_token& stop) {
  if (slot_of_round_ != &slot) return absl::OkStatus();
  const TraceScope waiting(Meter::kAwaitingCluster, kSteps);
  // A feed that nobody reads, as for validation, may wait as long as it likes.
  MF_RETURN_IF_ERROR(channel_->Await(*round_, kSteps, stop,
                                     [this] { return ring_.is_starved(); }));
  Conclude();
  return absl::OkStatus();
}

absl::Status Lockstep::Restart() {
  if (std::exchange(has_run_, true))
    MF_RETURN_IF_ERROR(Drain([this] {
      return channel_->Await(*round_, "the other workers' Reset or Seek");
    }));
  max_steps_ = 1;
  at_epoch_start_ = true;
  dry_at_.reset();
  return absl::OkStatus();
}

void Lockstep::Leave() {
  constexpr std::chrono::milliseconds kPatience{500};
  const Backoff backoff;
  Drain([&]() -> absl::Status {
    for (; backoff.waited() < kPatience; backoff.Pause()) {
      MF_RETURN_IF_ERROR(ring_.strategy().abort_signal.status());
      MF_ASSIGN_OR_RETURN(const bool is_done, round_->Test());
      if (is_done) return absl::OkStatus();
    }
    return absl::DeadlineExceededError("the others are still at work");
  }).IgnoreError();
}

absl::Status Lockstep::Post(const Report& report, std::vector<int64_t> rows,
                            std::vector<int64_t> loss_tokens) {
  // The other workers of a replica have the same rows.
  if (!ring_.strategy().grid.is_leader()) {
    rows.clear();
    loss_tokens.clear();
  }
  rows.resize(max_steps_);
  loss_tokens.resize(ring_.plan().exchanges_loss_tokens() ? max_steps_ : 0);
  rows.insert(rows.end(), loss_tokens.begin(), loss_tokens.end());
  std::string message(reinterpret_cast<const char*>(&report), sizeof(report));
  message.append(reinterpret_cast<const char*>(rows.data()),
                 rows.size() * sizeof(int64_t));
  MF_ASSIGN_OR_RETURN(round_, channel_->Begin().StartAllGather(message));
  return absl::OkStatus();
}

bool Lockstep::Conclude() {
  const std::string all = std::move(std::exchange(round_, nullptr)->bytes());
  Report agreed = {.ends_epoch = 1, .wish = kUnbounded, .has_stopped = 1};
  const PhysicalPlan& plan = ring_.plan();
  const int64_t steps = max_steps_;
  std::vector<int64_t> sums((plan.exchanges_loss_tokens() ? 2 : 1) * steps);
  std::optional<int> stopped;
  for (int worker = 0; worker < channel_->size(); ++worker) {
    const char* const message =
        all.data() + all.size() / channel_->size() * worker;
    const auto report = Load<Report>(message);
    agreed = {std::max(agreed.steps, report.steps),
              agreed.ends_epoch & report.ends_epoch,
              std::min(agreed.wish, report.wish),
              agreed.has_stopped & report.has_stopped};
    if (report.has_stopped != 0) stopped = worker;
    for (size_t i = 0; i < sums.size(); ++i)
      sums[i] += Load<int64_t>(message + sizeof(Report) + i * sizeof(int64_t));
  }
  max_steps_ = agreed.wish;
  at_epoch_start_ = agreed.ends_epoch != 0;
  if (at_epoch_start_) dry_at_.reset();
  if (Slot* const slot = std::exchange(slot_of_round_, nullptr);
      slot != nullptr && stopped) {
    slot->EndAt(
        0, FailedPrecondition("worker ", *stopped,
                              " has left the feed; all workers must take the "
                              "same steps, and Reset and Seek together"));
  } else if (slot != nullptr) {
    slot->steps.Truncate(std::min(std::ssize(slot->steps), agreed.steps));
    slot->tokens.step_loss_tokens.assign(sums.begin() + steps, sums.end());
    // With one order, each worker's steps are the whole batches already.
    if (!plan.has_one_order())
      slot->rows_of_all_workers.assign(sums.begin(), sums.begin() + steps);
    slot->range.ends_epoch = at_epoch_start_;
  }
  return agreed.has_stopped != 0;
}

absl::Status Lockstep::Drain(absl::FunctionRef<absl::Status()> await) {
  slot_of_round_ = nullptr;
  unposted_.reset();
  MF_RETURN_IF_ERROR(ring_.strategy().abort_signal.status());
  do {
    if (round_ == nullptr) MF_RETURN_IF_ERROR(Post({.has_stopped = 1}, {}));
    MF_RETURN_IF_ERROR(await());
  } while (!Conclude());
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
