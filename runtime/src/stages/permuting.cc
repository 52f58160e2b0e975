#include "runtime/src/stages/permuting.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/src/graph/snapshot.h"

namespace mirrorfeed::internal {
namespace {

// The earliest node that leads to `node`, and has no random access.
const Node* FirstObstacle(const Node& last) {
  return FindNode(
      last, [](const Node& node) { return !node.properties().random_access; });
}

// `node`, with an index in place of each stream that can have one.
absl::StatusOr<NodePtr> WithIndexes(const NodePtr& node, bool trial) {
  if (node->properties().random_access) return node;
  std::vector<NodePtr> inputs = node->inputs();
  for (NodePtr& input : inputs) {
    MF_ASSIGN_OR_RETURN(input, WithIndexes(input, trial));
  }
  MF_ASSIGN_OR_RETURN(
      const StagePtr indexed,
      Annotate(node->label(), node->stage()->Indexed(inputs, trial)));
  return node->With(indexed != nullptr ? indexed : node->stage(),
                    std::move(inputs));
}

}  // namespace

PermutingCursor::PermutingCursor(const Node& node, RunContext& context,
                                 const Shuffling& shuffling)
    : ChainedCursor(node, context),
      shuffling_(shuffling),
      size_(node.properties().cardinality) {
  Track({{&openings_, kMaxOpenings}, {&delivered_, size_}});
}

void PermutingCursor::Open() {
  ++openings_;
  delivered_ = 0;
  all_.Clear();
}

AdvanceResult PermutingCursor::Advance(int64_t count, Block* out) {
  count = std::min(count, size_ - delivered_);
  if (count == 0) return {};
  absl::Status status = TakeInput();
  if (status.ok() && out != nullptr) status = Append(delivered_, count, *out);
  if (!status.ok()) return {0, status};
  delivered_ += count;
  return {count};
}

void PermutingCursor::Save(State& state) const {
  SaveCounters(state);
  state.Write(delivered_ > 0 ? before_input_ : TakeSnapshot(input()));
}

absl::Status PermutingCursor::Restore(StateReader& state) {
  all_.Clear();
  RestoreCounters(state);
  MF_RETURN_IF_ERROR(RestoreSnapshot(input(), state));
  return delivered_ > 0 ? TakeInput() : absl::OkStatus();
}

absl::Status PermutingCursor::TakeInput() {
  if (all_.size() == input_properties().cardinality) return absl::OkStatus();
  before_input_ = TakeSnapshot(input());
  input().Open();
  MF_RETURN_IF_ERROR(input().Advance(kUnbounded, &all_).status);
  // Hashed, not added: neighbouring seeds must not share orders.
  const PhiloxStream keys = {
      .key = static_cast<uint64_t>(shuffling_.seed.value())};
  const int64_t pass = shuffling_.reshuffle ? openings_ - 1 : 0;
  StartPass(pass, keys.Word64(pass));
  return absl::OkStatus();
}

absl::Status CheckRandomAccess(const Node& input, std::string_view remedy) {
  if (input.properties().random_access) return absl::OkStatus();
  return InvalidArgument("its input must allow random access, and ",
                         FirstObstacle(input)->label(), " does not; ", remedy);
}

absl::StatusOr<Properties> InferPermuted(const Node& input,
                                         const Shuffling& shuffling) {
  MF_RETURN_IF_ERROR(CheckRandomAccess(
      input,
      "put this shuffle before that stage, or use a shuffle with a buffer"));
  Properties properties = input.properties();
  properties.remembers_passes |= shuffling.reshuffle;
  return properties;
}

Dataset ExtendIndexed(const Dataset& input,
                      absl::FunctionRef<StagePtr(const Node&)> make) {
  const auto extend = [&](bool trial) {
    Dataset indexed(WithIndexes(*input.node(), trial));
    return indexed.node().ok() ? AppendStage(indexed, make(**indexed.node()))
                               : indexed;
  };
  if (!input.node().ok()) return input;
  // A mistake should show before the files are read.
  Dataset trial = extend(/*trial=*/true);
  return trial.status().ok() ? extend(/*trial=*/false) : trial;
}

}  // namespace mirrorfeed::internal
