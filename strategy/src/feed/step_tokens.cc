// What steps and replicas tell of their tokens.

#include <cstdint>
#include <numeric>
#include <span>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/step.h"
#include "strategy/src/delivery/cu_seqlens.h"
#include "strategy/src/delivery/ring.h"

namespace mirrorfeed {
namespace {

void RequireLossTokens(const internal::PhysicalPlan& plan) {
  if (plan.loss_field) return;
  throw absl::BadStatusOrAccess(internal::FailedPrecondition(
      "the feed counts no loss tokens; name the field of targets in the "
      "setting loss_tokens"));
}

int64_t GlobalLossTokensOf(const internal::PhysicalPlan& plan,
                           const internal::Slot& slot, int64_t step) {
  RequireLossTokens(plan);
  if (plan.knows_others_rows()) return slot.tokens.step_loss_tokens[step];
  throw absl::BadStatusOrAccess(internal::FailedPrecondition(
      "global_loss_tokens is not known, since the workers have rows of their "
      "own and no cluster; start them with mpirun or give them a mailbox, use "
      "auto_shard DATA, or sum their loss_tokens yourself"));
}

internal::CuSeqlens CuSeqlensOf(const internal::PhysicalPlan& plan,
                                const internal::Slot& slot, int64_t step,
                                int replica) {
  if (plan.has_cu_seqlens()) return {plan, slot, step, replica};
  throw absl::BadStatusOrAccess(internal::FailedPrecondition(
      "the feed finds no sequences; name the field of segments in the setting "
      "cu_seqlens"));
}

}  // namespace

int64_t Replica::loss_tokens() const {
  RequireLossTokens(ring_->plan());
  const std::span<const int64_t> rows =
      slot_->tokens.loss_tokens[step_ * ring_->strategy().replicas() + index_]
          .subspan(first_, padded_rows_);
  return std::accumulate(rows.begin(), rows.end(), int64_t{0});
}

int64_t Replica::global_loss_tokens() const {
  return GlobalLossTokensOf(ring_->plan(), *slot_, step_);
}

int64_t Replica::sequences() const {
  return CuSeqlensOf(ring_->plan(), *slot_, step_, index_)
      .Sequences(first_, padded_rows_);
}

int64_t Replica::max_seqlen() const {
  return CuSeqlensOf(ring_->plan(), *slot_, step_, index_)
      .Longest(first_, padded_rows_);
}

int64_t Step::global_loss_tokens() const {
  return GlobalLossTokensOf(ring_->plan(), *slot_, step_);
}

bool Step::has_loss_tokens() const {
  return ring_->plan().loss_field.has_value();
}

bool Step::has_cu_seqlens() const { return ring_->plan().has_cu_seqlens(); }

}  // namespace mirrorfeed
