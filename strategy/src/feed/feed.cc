#include "mirrorfeed/feed.h"

#include <algorithm>
#include <chrono>
#include <iostream>
#include <iterator>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/skipped.h"
#include "strategy/src/feed/feed_position.h"
#include "strategy/src/feed/feed_state.h"
#include "strategy/src/profile/profiler.h"

namespace mirrorfeed {
namespace internal {

absl::StatusOr<std::unique_ptr<FeedState>> FeedState::Start(
    PhysicalPlan plan, const Checkpoint& start,
    std::unique_ptr<Channel>& channel) {
  AddMeters(plan);
  const ContextScope work(plan.feed_context);
  auto state = std::make_unique<FeedState>();
  MF_ASSIGN_OR_RETURN(state->ring, Ring::Create(std::move(plan)));
  MF_ASSIGN_OR_RETURN(state->producer, Producer::Create(*state->ring, channel));
  state->counters = state->ring->Read();
  MF_RETURN_IF_ERROR(state->GoTo(start));
  return state;
}

FeedState::~FeedState() {
  if (ring != nullptr && ring->strategy().is_forked()) {
    std::ignore = producer.release();
    return;
  }
  if (!unseen_error.ok()) {
    std::cerr << "mirrorfeed: a loop over a feed ended early, and nobody read "
                 "Feed::status(): "
              << unseen_error.message() << '\n';
  }
  producer = nullptr;
  if (slot != nullptr) ReleaseSlot();
}

absl::StatusOr<bool> FeedState::FindStep(Clock::time_point deadline) {
  MF_RETURN_IF_ERROR(ring->failure());
  while (slot == nullptr) {
    if (!error.ok()) return ring->strategy().FailCluster(error);
    if (epoch_has_ended) {
      StartNextEpoch();
      return false;
    }
    MF_ASSIGN_OR_RETURN(slot, ring->TakeReady(deadline));
    next_in_slot = 0;
    const Skipped& more = slot->range.skipped;
    AddSkipped({more.count, more.errors}, skipped);
    AddSkipped({.tokens = more.tokens, .documents = more.documents},
               dropped_at_end);
    if (slot->steps.empty()) LeaveSlot();
  }
  return true;
}

void FeedState::LeaveSlot() {
  const StepRange& range = slot->range;
  epoch_has_ended = range.ends_epoch;
  if (next_in_slot > 0) place = range.After(next_in_slot);
  if (epoch_has_ended) next_epoch = range.next_epoch;
  if (!range.error.ok()) {
    error =
        Annotate(Concat("epoch ", epoch, ", step ", next_index), range.error);
  }
  ReleaseSlot();
}

void FeedState::ReleaseSlot() {
  const int64_t steps_left = std::ssize(slot->steps) - next_in_slot;
  ring->Release(*std::exchange(slot, nullptr), 1 + steps_left);
}

void FeedState::StartNextEpoch() {
  epoch_has_ended = false;
  AddSkipped(std::exchange(dropped_at_end, {}), skipped);
  ++epoch;
  place = next_epoch;
  next_index = 0;
}

void FeedState::FinishLeftLoop(Clock::time_point deadline) {
  // An error is for Next to give.
  if (is_in_loop && loop.expired() && error.ok() && FindStep(deadline).ok())
    is_in_loop = false;
}

void FeedState::FinishLeftLoopForQuery() {
  if (!is_in_loop || !loop.expired()) return;
  constexpr std::chrono::milliseconds kWaitForAGenerator{100};
  FinishLeftLoop(ring->plan().properties().may_block
                     ? Clock::now() + kWaitForAGenerator
                     : Clock::time_point::max());
  // If that was too short, the next loop must still agree with the answer.
  is_in_loop = false;
}

Checkpoint FeedState::Here() const {
  return slot != nullptr && next_in_slot > 0 ? slot->range.After(next_in_slot)
                                             : place;
}

absl::Status FeedState::GoTo(const Checkpoint& checkpoint) {
  MF_RETURN_IF_ERROR(ring->failure());
  MF_RETURN_IF_ERROR(producer->CheckReachable(checkpoint));
  if (slot != nullptr) ReleaseSlot();
  dropped_at_end = {};
  epoch = checkpoint.epoch;
  place = checkpoint;
  next_index = checkpoint.step;
  epoch_has_ended = false;
  is_in_loop = false;
  last_status = error =
      CatchExceptions([&] { return producer->RestartAt(checkpoint); });
  return error;
}

}  // namespace internal

namespace {

absl::Status TakeUnseenError(internal::FeedState& state) {
  if (state.unseen_error.ok()) return absl::OkStatus();
  return internal::Annotate(
      "an earlier loop over the feed ended early, and nobody read its status()",
      std::exchange(state.unseen_error, absl::OkStatus()));
}

}  // namespace

Feed::Feed(std::unique_ptr<internal::FeedState> state)
    : state_(std::move(state)) {}
Feed::Feed(Feed&&) noexcept = default;
Feed& Feed::operator=(Feed&&) noexcept = default;
Feed::~Feed() = default;

absl::StatusOr<std::optional<Step>> Feed::Next(
    std::chrono::steady_clock::time_point deadline) {
  internal::FeedState& state = *state_;
  state.FinishLeftLoop(deadline);
  const absl::StatusOr<bool> found = state.FindStep(deadline);
  state.last_status = found.status();
  if (!found.ok()) {
    state.unseen_error = absl::OkStatus();
    return found.status();
  }
  if (!*found) {
    state.is_in_loop = false;
    return std::nullopt;
  }

  if (const auto& counts = state.slot->range.counts;
      state.next_in_slot < std::ssize(counts)) {
    state.skipped.tokens += counts[state.next_in_slot].dropped_tokens;
    state.skipped.documents += counts[state.next_in_slot].dropped_documents;
  }
  Step step(*state.ring, *state.slot, state.next_in_slot++);
  ++state.next_index;
  ++state.steps_given;
  if (state.next_in_slot == std::ssize(state.slot->steps)) state.LeaveSlot();
  return step;
}

Feed::Iterator Feed::begin() {
  if (!state_->unseen_error.ok())
    throw absl::BadStatusOrAccess(TakeUnseenError(*state_));
  state_->FinishLeftLoop(internal::Clock::time_point::max());
  return Iterator(*this);
}

Feed::Iterator::Iterator(Feed& feed)
    : feed_(&feed), loop_(std::make_shared<bool>()) {
  feed.state_->loop = loop_;
  ++*this;
}

Feed::Iterator& Feed::Iterator::operator++() {
  step_.reset();  // First, so that a ring of one slot is enough.
  absl::StatusOr<std::optional<Step>> next = feed_->Next();
  if (next.ok()) step_ = *std::move(next);
  internal::FeedState& state = *feed_->state_;
  state.is_in_loop = step_.has_value();
  // Whoever cancels a feed knows why its loop ends.
  if (!absl::IsCancelled(state.last_status))
    state.unseen_error = state.last_status;
  return *this;
}

void Feed::LeaveLoop() {
  state_->loop.reset();
  state_->is_in_loop = state_->next_index > 0;
}

absl::Status Feed::status() const {
  state_->unseen_error = absl::OkStatus();
  return state_->last_status;
}

int64_t Feed::epoch() const {
  state_->FinishLeftLoopForQuery();
  return state_->epoch;
}

absl::Status Feed::Reset(int64_t epoch) {
  MF_RETURN_IF_ERROR(TakeUnseenError(*state_));
  state_->is_in_loop = false;
  // A loop that resets before each epoch should keep what has been prefetched.
  if (state_->epoch_has_ended && state_->error.ok() &&
      epoch == state_->epoch + 1) {
    state_->StartNextEpoch();
  }
  if (epoch == state_->epoch && state_->next_index == 0 && state_->error.ok()) {
    return state_->last_status = state_->ring->failure();
  }
  return state_->GoTo({.epoch = epoch});
}

absl::Status Feed::Skip(int64_t steps) {
  MF_RETURN_IF_ERROR(TakeUnseenError(*state_));
  if (steps < 0)
    return internal::InvalidArgument("cannot skip ", steps, " steps");
  if (steps == 0) return absl::OkStatus();
  state_->FinishLeftLoopForQuery();
  const internal::Checkpoint here = state_->Here();
  const int64_t most = state_->ring->plan().options.steps_per_epoch.value_or(
      internal::kMaxSavedCount);
  internal::Checkpoint later = here.After(std::min(steps, most - here.step));
  later.taken = nullptr;
  return state_->GoTo(later);
}

Position Feed::position() const {
  state_->FinishLeftLoopForQuery();
  return MakePosition(state_->ring->plan(), state_->Here());
}

absl::Status Feed::Seek(const Position& position) {
  MF_RETURN_IF_ERROR(TakeUnseenError(*state_));
  MF_ASSIGN_OR_RETURN(const internal::Checkpoint checkpoint,
                      internal::CheckpointFor(position, state_->ring->plan()));
  return state_->GoTo(checkpoint);
}

void Feed::Cancel() {
  state_->ring->Fail(absl::CancelledError("the feed was cancelled"));
}

const Skipped& Feed::skipped() const { return state_->skipped; }

Profile Feed::TakeProfile() {
  if (state_->ring->strategy().is_forked()) return {};
  const internal::Ring& ring = *state_->ring;
  const internal::Counters now = ring.Read();
  Profile profile = internal::TakeProfile(
      ring.plan(), now.Since(std::exchange(state_->counters, now)),
      ring.start_time());
  profile.slots = ring.slot_count();
  profile.steps = std::exchange(state_->steps_given, 0);
  profile.threads = state_->producer->threads_when_ahead();
  return profile;
}

const Plan& Feed::plan() const { return state_->ring->plan().summary; }

}  // namespace mirrorfeed
