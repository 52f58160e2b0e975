#include "runtime/src/stages/batching.h"

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/specs.h"

namespace mirrorfeed::internal {

namespace {

absl::StatusOr<NodePtr> WithBatchSize(const NodePtr& node, LaterBatch batch) {
  const Traits traits = node->traits();
  // The other shards may be batched in another way.
  if (node->properties().is_batch || traits.shards) return node;
  // The batch's rows are not the elements before it.
  if (node->is(StageKind::kPack)) return node;
  if (const StagePtr stage = node->stage()->ForBatch(batch))
    return node->With(stage, node->inputs());
  batch.spans_passes |=
      node->is(StageKind::kRepeat) && !node->stage()->is_noop();
  batch.is_of_a_part |= traits.selects_by_position || traits.outputs_positions;
  std::vector<NodePtr> inputs = node->inputs();
  for (NodePtr& input : inputs) {
    MF_ASSIGN_OR_RETURN(input, WithBatchSize(input, batch));
  }
  if (inputs == node->inputs()) return node;
  MF_RETURN_IF_ERROR(Annotate(node->label(), node->stage()->CheckUse(inputs)));
  return node->With(node->stage(), std::move(inputs));
}

}  // namespace

Dataset AppendBatchStage(const Dataset& input, int64_t size, StagePtr stage) {
  return AppendStage(input.node().ok() && size > 0
                         ? Dataset(WithBatchSize(*input.node(), {size}))
                         : input,
                     std::move(stage));
}

absl::StatusOr<Properties> Batching::Infer(Properties members) const {
  if (size < 1) return InvalidArgument("batch_size must be at least 1");
  Properties properties = std::move(members);
  int64_t largest = size;
  for (const auto& [after, later_size] : schedule) {
    if (after < 1 || later_size < 1)
      return InvalidArgument(
          "a schedule's counts and batch sizes must be at least 1");
    largest = std::max(largest, later_size);
  }
  if (int64_t& count = properties.cardinality; !schedule.empty()) {
    if (count > 0) count = kUnknownCardinality;
    properties.random_access = false;
    properties.remembers_passes = true;
  } else if (IsCount(count)) {
    largest = std::min(size, count);
    count = drop_remainder ? count / size : CeilDivide(count, size);
  }
  properties.spec = StackedSpec(
      properties.spec, drop_remainder && schedule.empty() ? size : kUnknownDim);
  if (properties.largest)
    properties.largest = StackedSpec(*properties.largest, largest);
  properties.batch_size = schedule.empty() ? std::optional(size) : std::nullopt;
  properties.is_batch = true;
  if (std::optional<Provenance>& provenance = properties.provenance;
      provenance && std::exchange(provenance->batched, true)) {
    provenance.reset();
  }
  return properties;
}

StageId Batching::Id(std::string kind) const {
  StageId id = {std::move(kind),
                {{"batch_size", size}, {"drop_remainder", drop_remainder}}};
  for (const auto& [after, later_size] : schedule) {
    id.arguments.emplace_back("after", after);
    id.arguments.emplace_back("later_size", later_size);
  }
  return id;
}

SavedStage Batching::AsSaved(
    const StageId& saved, const std::function<StagePtr(Batching)>& make) const {
  const std::vector<int64_t> first = saved.NumbersOf<int64_t>("batch_size");
  const std::vector<int64_t> counts = saved.NumbersOf<int64_t>("after");
  const std::vector<int64_t> sizes = saved.NumbersOf<int64_t>("later_size");
  if (first.size() != 1 || counts.size() != sizes.size()) return {};
  Batching then = {first[0], drop_remainder};
  for (size_t i = 0; i < counts.size(); ++i)
    then.schedule[counts[i]] = sizes[i];
  if (then.size == size && then.schedule == schedule) return {};
  return {make(then), [now = make(*this)](int64_t /*given*/) { return now; },
          /*resizes_batches=*/true};
}

std::ostream& operator<<(std::ostream& out, const Batching& self) {
  out << self.size;
  for (const auto& [after, size] : self.schedule)
    out << ", " << size << " after " << after;
  return out << (self.drop_remainder ? ", drop_remainder" : "");
}

AdvanceResult BatchingCursor::Advance(int64_t count, Block* out) {
  const auto until_next_size = [this] {
    const auto change = batching_.schedule.upper_bound(given_);
    return change != batching_.schedule.end() ? change->first - given_
                                              : kUnbounded;
  };
  return AdvanceInParts(count, until_next_size, [&](int64_t asked) {
    AdvanceResult part = AdvanceAtCurrentSize(asked, out);
    given_ = std::min(SaturatingAdd(given_, part.count), kMaxSavedCount);
    return part;
  });
}

absl::Status BatchingCursor::Drain() {
  return batching_.schedule.empty() ? input().Drain()
                                    : Advance(kUnbounded, nullptr).status;
}

void BatchingCursor::Save(State& state) const {
  state.Write(given_);
  input().Save(state);
}

absl::Status BatchingCursor::Restore(StateReader& state) {
  given_ = state.format() == 1 ? 0 : state.ReadCount();
  return input().Restore(state);
}

std::vector<int64_t> BatchingCursor::BlendInputCounts(int64_t unread) const {
  return input().BlendInputCounts(SaturatingMultiply(unread, batch_size()));
}

int64_t BatchingCursor::batch_size() const {
  const auto change = batching_.schedule.upper_bound(given_);
  return change == batching_.schedule.begin() ? batching_.size
                                              : std::prev(change)->second;
}

AdvanceResult BatchingCursor::AdvanceAtCurrentSize(int64_t count, Block* out) {
  const int64_t size = batch_size();
  Block taken;
  AdvanceResult progress = input().Advance(SaturatingMultiply(count, size),
                                           out != nullptr ? &taken : nullptr);
  // An error loses the batch that it falls in.
  if (batching_.drop_remainder || !progress.status.ok())
    progress.count -= progress.count % size;
  if (out != nullptr && progress.count > 0) {
    taken.Truncate(progress.count);
    if (const absl::Status status = Group(taken, *out); !status.ok())
      return {0, Annotate(node().label(), status)};
  }
  return {CeilDivide(progress.count, size), std::move(progress.status)};
}

}  // namespace mirrorfeed::internal
