#include "strategy/src/delivery/producer.h"

#include <algorithm>
#include <functional>
#include <iterator>
#include <span>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "base/interface/stop_scope.h"
#include "base/interface/thread_name.h"
#include "base/interface/trace_scope.h"
#include "io/interface/bus_errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/delivery/loss_tokens.h"
#include "strategy/src/plan/ring_size.h"

namespace mirrorfeed::internal {
namespace {

// A step is delivered only when its whole slot is filled. So a slot starts with
// one step, and takes more only while it stays about this quick.
constexpr std::chrono::milliseconds kSlotTime{2};

// Two overlapping fills keep the workers busy between slots. A costly function
// of whole batches is one task for each step, and needs as many as there are.
size_t MaxFilling(const PhysicalPlan& plan) {
  const Properties& properties = plan.properties();
  if (plan.summary.threads == 1 || properties.may_block) return 1;
  return properties.workload.costly ? plan.summary.threads + 1 : 2;
}

Tuner TunerFor(const PhysicalPlan& plan) {
  const Plan& summary = plan.summary;
  return {
      {plan.strategy->threads_are_auto ? 1 : summary.threads, summary.threads},
      {summary.slots, MaxSlots(plan)}};
}

}  // namespace

absl::StatusOr<std::unique_ptr<Producer>> Producer::Create(
    Ring& ring, std::unique_ptr<Channel>& channel) {
  const PhysicalPlan& plan = ring.plan();
  MF_ASSIGN_OR_RETURN(
      auto sequencer,
      Sequencer::Create(plan.steps, plan.options.steps_per_epoch,
                        plan.MakeRunContext()));
  MF_ASSIGN_OR_RETURN(std::vector<Uploader> uploaders,
                      Uploader::CreateAll(plan));
  std::unique_ptr<Producer> producer(
      new Producer(ring, std::move(sequencer), std::move(uploaders)));
  if (channel != nullptr) producer->lockstep_.emplace(ring, std::move(channel));
  return producer;
}

Producer::Producer(Ring& ring, std::unique_ptr<Sequencer> sequencer,
                   std::vector<Uploader> uploaders)
    : ring_(ring),
      plan_(ring.plan()),
      steps_(plan_, std::move(sequencer)),
      uploaders_(std::move(uploaders)),
      packer_(plan_, uploaders_),
      publisher_(ring, uploaders_),
      max_filling_(MaxFilling(plan_)),
      tuner_(TunerFor(plan_)),
      last_window_(ring.Read()),
      threads_when_ahead_(plan_.summary.threads),
      threads_(plan_.summary.threads) {}

Producer::~Producer() {
  thread_ = {};
  if (lockstep_) lockstep_->Leave();
}

absl::Status Producer::RestartAt(const Checkpoint& checkpoint) {
  thread_ = {};
  ring_.DiscardReady();
  if (lockstep_) MF_RETURN_IF_ERROR(lockstep_->Restart());
  thread_ = std::jthread([this, checkpoint](const std::stop_token& stop) {
    Run(stop, checkpoint);
  });
  return absl::OkStatus();
}

void Producer::Run(const std::stop_token& stop, const Checkpoint& start) {
  const ContextScope work(plan_.feed_context);
  NameThisThread(kOrderThread);
  UnblockBusErrors();
  const StopScope stoppable(stop);
  publisher_.Restart(stop);
  const absl::Status status = CatchExceptions([&] {
    MF_RETURN_IF_ERROR(ring_.strategy().DeviceOf(0).AttachThread());
    // Under a budget of the user's, one step first shows what steps take.
    steps_per_slot_ =
        plan_.options.memory_budget == kAuto ? plan_.min_steps_per_slot : 1;
    at_epoch_start_ = true;
    has_ended_ = false;
    Produce(stop, CatchExceptions([&] { return steps_.Seek(start, stop); }));
    return absl::OkStatus();
  });
  if (!status.ok()) ring_.Fail(status);
  if (unagreed_ != nullptr) {
    unagreed_->EndAt(0, absl::CancelledError("cancelled"));
    publisher_.MarkReady(*std::exchange(unagreed_, nullptr));
  }
  FinishAll();
}

// `error`, if there is one, is all that is produced.
void Producer::Produce(const std::stop_token& stop, absl::Status error) {
  while (!stop.stop_requested()) {
    if (unagreed_ != nullptr) AwaitOtherWorkers(stop);
    if (has_ended_ || publisher_.has_failed()) return;
    std::erase_if(fills_, [](const auto& job) { return job->done(); });
    if (Slot* const slot = NextFreeSlot(stop)) {
      helping_.reset();
      Begin(*slot, stop, std::exchange(error, absl::OkStatus()));
      Tune();
    } else if (!fills_.empty()) {
      HelpOrAwaitFill();
    }
  }
}

// Sleeps only when no slot is being filled.
Slot* Producer::NextFreeSlot(const std::stop_token& stop) {
  AdaptToLastSlot();
  // A user's code is not run for an epoch that the trainer may never want.
  // Working ahead also waits while it could cost the next step its memory.
  const auto needs_demand = [this] {
    return IsShortOfMemoryFor(3) ||
           (at_epoch_start_ && (plan_.properties().has_side_effects ||
                                !plan_.options.prefetch_next_epoch));
  };
  // Slots that are not published yet may still have to allocate.
  const bool goes_alone = needs_demand() ||
                          IsShortOfMemoryFor(3 + publisher_.pending()) ||
                          !has_measured_ || plan_.properties().may_block;
  if (!fills_.empty()) {
    // Each fill brings its own threads.
    const bool has_spare_threads =
        threads_ == plan_.summary.threads ||
        std::ssize(fills_) * fills_.back()->tasks() < threads_;
    const bool may_overlap =
        fills_.size() < max_filling_ && has_spare_threads && !goes_alone;
    return may_overlap ? ring_.TryTakeFree() : nullptr;
  }
  helping_.reset();
  if (goes_alone) {
    publisher_.AwaitAll();
    if (publisher_.has_failed()) return nullptr;
    AdaptToLastSlot();
    if (needs_demand()) ring_.AwaitDemand(stop);
    if (IsShortOfMemoryFor(3)) ShrinkFreeSlots();
  }
  return ring_.TakeFree(stop);
}

bool Producer::IsShortOfMemoryFor(int64_t slots) const {
  return slot_bytes_ > 0 && plan_.budgets.room() / slots < slot_bytes_;
}

void Producer::ShrinkFreeSlots() {
  std::vector<Slot*> slots;
  while (Slot* const slot = ring_.TryTakeFree()) slots.push_back(slot);
  for (Slot* const slot : slots) {
    if (slot->AwaitIdle().ok()) slot->Shrink(plan_);
    ring_.Recycle(*slot);
  }
}

void Producer::Begin(Slot& slot, const std::stop_token& stop,
                     absl::Status error) {
  error.Update(plan_.trainer_sees_host_memory() ? slot.AwaitIdle()
                                                : slot.AwaitReady());
  if (error.ok()) error = ring_.CountCopies(slot);
  const Clock::time_point start = Clock::now();
  slot.Clear();
  if (error.ok()) error = CatchExceptions([&] { return Prepare(slot, stop); });
  if (!error.ok()) {
    slot.Clear();
    slot.EndAt(0, std::move(error));
  }
  has_ended_ = !slot.range.error.ok();
  threads_ = tuner_.ThreadsFor(ring_.ready_count());
  // The publisher takes the slot once it is filled and, in a cluster, the
  // workers have agreed on its steps.
  publisher_.Add(slot, /*conditions=*/lockstep_ ? 2 : 1, start);
  if (lockstep_) unagreed_ = &slot;
  if (absl::Status status = StartFill(slot, stop); !status.ok()) {
    slot.EndAt(0, std::move(status));
    has_ended_ = true;
    publisher_.MarkReady(slot);
  }
}

// After an error the fill has not started.
absl::Status Producer::StartFill(Slot& slot, const std::stop_token& stop) {
  const Workload& workload = plan_.properties().workload;
  trainer_helps_ = threads_ > 1 && HasQuickTasks() && ring_.trainer_can_help();
  MF_RETURN_IF_ERROR(CatchExceptions([&] {
    fills_.reserve(max_filling_);
    fills_.push_back(slot.fill.Start(
        *ring_.strategy().executor, slot.arena,
        {.workload = workload,
         .stop = stop,
         .max_threads = threads_ - (trainer_helps_ ? 1 : 0),
         .on_done = [this, &slot] { publisher_.MarkReady(slot); },
         .reads = plan_.reads.get(),
         .prefetch = std::move(slot.range.prefetch)}));
    return absl::OkStatus();
  }));
  // No worker is woken for one cheap task, and ordering the next slot may take
  // long.
  if (HasQuickTasks() && fills_.back()->tasks() == 1) {
    const SharedWorkTimer helping;
    fills_.back()->RunOne();
  } else if (trainer_helps_) {
    // Without the memory for that, this thread finishes the fill.
    CatchExceptions([&] {
      ring_.OfferToTrainer(fills_.back());
      return absl::OkStatus();
    }).IgnoreError();
  }
  return absl::OkStatus();
}

absl::Status Producer::Prepare(Slot& slot, const std::stop_token& stop) {
  if (lockstep_) {
    MF_RETURN_IF_ERROR(lockstep_->Begin(steps_, steps_per_slot_, slot, stop));
  } else {
    steps_.Next(steps_per_slot_, slot.range);
    at_epoch_start_ = slot.range.ends_epoch;
  }
  return packer_.Pack(slot);
}

void Producer::AwaitOtherWorkers(const std::stop_token& stop) {
  Slot& slot = *unagreed_;
  if (absl::Status status = ReportLossTokens(slot, stop); !status.ok())
    slot.EndAt(0, std::move(status));
  while (!lockstep_->IsReady() && HelpFill()) {
  }
  helping_.reset();
  if (absl::Status status = lockstep_->Settle(slot, stop); !status.ok())
    slot.EndAt(0, std::move(status));
  at_epoch_start_ = lockstep_->at_epoch_start();
  has_ended_ = !slot.range.error.ok();
  publisher_.MarkReady(*std::exchange(unagreed_, nullptr));
}

// The counts travel in the slot's one round, which so has to follow its fill.
absl::Status Producer::ReportLossTokens(Slot& slot,
                                        const std::stop_token& stop) {
  if (!lockstep_->awaits_loss_tokens()) return absl::OkStatus();
  while (HelpFill()) {
  }
  const std::span<const Fill::Failure> failures = slot.fill.Finish();
  helping_.reset();
  if (stop.stop_requested()) return absl::CancelledError("cancelled");
  CountLossTokens(plan_,
                  failures.empty() ? std::ssize(slot.steps) : failures[0].label,
                  slot);
  return lockstep_->ReportLossTokens(slot);
}

// It costs less if one thread wakes the trainer than if any may. So for the
// time of one cheap task, this thread publishes what the workers finish.
void Producer::HelpOrAwaitFill() {
  const bool publishes =
      HasQuickTasks() && !trainer_helps_ && publisher_.TryPause();
  const absl::Cleanup resume = [&] {
    if (publishes) publisher_.Resume();
  };
  if (HelpFill()) return;
  Job& oldest = *fills_.front();
  oldest.Finish();
  while (publishes && !oldest.has_ended()) std::this_thread::yield();
}

bool Producer::HasQuickTasks() const {
  return !plan_.properties().workload.costly && !plan_.reads->is_active();
}

bool Producer::HelpFill() {
  if (!helping_) helping_.emplace();
  return std::ranges::any_of(fills_, &Job::RunOne);
}

// After a request to stop, the tasks that are left do nothing.
void Producer::FinishAll() {
  for (const auto& fill : fills_) fill->Finish();
  fills_.clear();
  helping_.reset();
  publisher_.AwaitAll();
}

void Producer::Tune() {
  if (Clock::now() - ring_.start_time() < last_window_.time + Tuner::kWindow)
    return;
  const Counters now = ring_.Read();
  tuner_.Observe(now.Since(std::exchange(last_window_, now)));
  threads_when_ahead_ = tuner_.threads_when_ahead();
  // A ring that cannot grow still works.
  while (ring_.slot_count() < tuner_.slots() &&
         !IsShortOfMemoryFor(4 * tuner_.slots()) && ring_.AddSlot().ok()) {
  }
}

void Producer::AdaptToLastSlot() {
  const std::optional<Publisher::Measurement> measurement =
      publisher_.TakeMeasurement();
  if (!measurement) return;
  const auto [took, steps, bytes] = *measurement;
  slot_bytes_ = bytes;
  has_measured_ = true;
  if (took < kSlotTime && !IsShortOfMemoryFor(4 * plan_.summary.slots)) {
    steps_per_slot_ =
        std::min(2 * steps_per_slot_, plan_.summary.steps_per_slot);
  } else if (took > 4 * kSlotTime || IsShortOfMemoryFor(3)) {
    steps_per_slot_ = CeilDivide(steps_per_slot_, 2);
  }
  // Back up to the floor, if three slots of that size would fit.
  const int64_t least = plan_.min_steps_per_slot;
  if (steps_per_slot_ < least &&
      !IsShortOfMemoryFor(CeilDivide(3 * least, steps)))
    steps_per_slot_ = least;
}

}  // namespace mirrorfeed::internal
