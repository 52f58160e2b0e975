#include "runtime/src/graph/lookahead.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "base/interface/arithmetic.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/graph/snapshot.h"

namespace mirrorfeed::internal {

namespace {

constexpr int64_t kBytesAhead = int64_t{1} << 20;

}  // namespace

void Lookahead::Open() {
  absl::Status status;
  if (is_ahead() && properties_.remembers_passes)
    status = Rewind(*input_, snapshot_, served_, context_);
  Forget();
  input_->Open();
  if (status.ok()) return;
  then_ = Then::kError;
  error_ = std::move(status);
}

AdvanceResult Lookahead::Advance(int64_t count, Block* out) {
  const auto append = [out](const Segment& segment, const RowOrder& rows) {
    if (out != nullptr) out->Append(segment.With(rows));
  };
  const int64_t left = ahead_.size() - served_;
  if (out != nullptr || then_ != Then::kMore || count - left < reach_)
    return Take(count, append);
  // A long skip needs no references.
  Forget();
  AdvanceResult progress = input_->Advance(count - left, nullptr);
  progress.count += left;
  return progress;
}

void Lookahead::Save(State& state) const {
  state.Write(is_ahead() ? snapshot_ : TakeSnapshot(*input_));
  state.Write(is_ahead() ? served_ : 0);
}

absl::Status Lookahead::Restore(StateReader& state) {
  Forget();
  MF_RETURN_IF_ERROR(RestoreSnapshot(*input_, state));
  return Replay(*input_, {state.ReadCount()}, context_);
}

void Lookahead::Read(int64_t needed) {
  Forget();
  snapshot_ = TakeSnapshot(*input_);
  int64_t asked = properties_.has_side_effects || context_.reads_on_demand
                      ? needed
                      : std::max(needed, std::min(reach_, affordable_));
  const int64_t bytes_before = context_.bytes_made;
  if (!properties_.random_access || properties_.holds_bytes ||
      prepare_ != nullptr) {
    asked = std::min(asked, context_.MaxBlockSize(properties_));
  }
  error_ = input_->Advance(asked, &ahead_).status;
  if (ahead_.size() < asked) then_ = Then::kEnd;

  absl::StatusOr<Block> prepared =
      prepare_ != nullptr ? prepare_(ahead_) : std::move(ahead_);
  error_.Update(context_.CheckStop());
  if (!prepared.ok()) error_ = prepared.status();
  ahead_ = std::move(prepared).value_or(Block());
  if (!error_.ok()) then_ = Then::kError;
  // An empty read says nothing of how large elements are.
  if (ahead_.size() > 0)
    affordable_ =
        Affordable((context_.bytes_made - bytes_before) / ahead_.size());
}

int64_t Lookahead::Affordable(int64_t bytes_each) const {
  if (bytes_each == 0) return kUnbounded;
  // Threads share what has to be prepared, so each should have some.
  const int64_t least =
      prepare_ != nullptr ? 2 * context_.executor->threads() : 1;
  return std::max(kBytesAhead / bytes_each, least);
}

absl::Status Lookahead::Stop() {
  then_ = then_ == Then::kError ? Then::kMore : Then::kEndThatWasSeen;
  return std::exchange(error_, absl::OkStatus());
}

void Lookahead::Forget() {
  ahead_.Clear();
  served_ = offset_ = 0;
  segment_ = 0;
  then_ = Then::kMore;
  error_ = absl::OkStatus();
}

}  // namespace mirrorfeed::internal
