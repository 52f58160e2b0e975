#include "mirrorfeed/step.h"

#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "strategy/src/feed/feed_position.h"
#include "strategy/src/feed/feed_state.h"

namespace mirrorfeed {

namespace {

bool KnowsGlobalRows(const internal::Ring& ring) {
  return ring.plan().knows_others_rows();
}

int64_t GlobalRowsOf(const internal::Ring& ring, const internal::Slot& slot,
                     int64_t step) {
  if (KnowsGlobalRows(ring)) return slot.GlobalRows(step);
  throw absl::BadStatusOrAccess(internal::FailedPrecondition(
      "global_rows is not known, since the workers have rows of their own and "
      "no cluster; start them with mpirun or give them a mailbox, use "
      "auto_shard DATA, or sum their rows yourself"));
}

}  // namespace

Step& Step::operator=(Step&& other) noexcept {
  // What this held is released as `taken` goes.
  Step taken(std::move(other));
  std::swap(ring_, taken.ring_);
  std::swap(slot_, taken.slot_);
  std::swap(step_, taken.step_);
  return *this;
}

Step::~Step() {
  if (ring_ != nullptr) ring_->Release(*slot_);
}

int64_t Step::epoch() const { return slot_->range.start.epoch; }

int64_t Step::index() const { return slot_->range.start.step + step_; }

int64_t Step::global_rows() const {
  return GlobalRowsOf(*ring_, *slot_, step_);
}

int64_t Replica::global_rows() const {
  return GlobalRowsOf(*ring_, *slot_, step_);
}

bool Step::has_global_rows() const { return KnowsGlobalRows(*ring_); }

int64_t Step::rows() const {
  int64_t rows = 0;
  for (int index = 0; index < replicas(); ++index)
    rows += replica(index).rows();
  return rows;
}

int Step::replicas() const { return ring_->strategy().replicas(); }

int Step::cores_per_replica() const { return ring_->strategy().cores; }

Replica Step::replica(int index, int core) const {
  return {*ring_, *slot_, step_, index, core};
}

Position Step::position() const {
  return MakePosition(ring_->plan(), slot_->range.After(step_ + 1));
}

absl::Status Step::CheckIsFrom(const internal::StrategyState& strategy) const {
  if (ring_ != nullptr && &ring_->strategy() == &strategy)
    return absl::OkStatus();
  return internal::InvalidArgument(
      "the step has been moved from, or comes from another strategy");
}

}  // namespace mirrorfeed
