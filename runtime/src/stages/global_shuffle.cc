#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "kernels/interface/philox.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/src/graph/snapshot.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed {
namespace internal {
namespace {

class GlobalShuffleCursor final : public ChainedCursor {
 public:
  GlobalShuffleCursor(const Node& node, RunContext& context,
                      const Shuffling& shuffling)
      : ChainedCursor(node, context),
        shuffling_(shuffling),
        size_(input_properties().cardinality) {
    Track({{&openings_, kMaxOpenings}, {&delivered_, size_}});
  }

  void Open() override {
    ++openings_;
    delivered_ = 0;
    all_.Clear();
  }

  Progress Advance(int64_t count, Block* out) override {
    count = std::min(count, size_ - delivered_);
    if (count == 0) return {};
    if (absl::Status status = TakeInput(); !status.ok()) return {0, status};
    if (out != nullptr) Append(count, *out);
    delivered_ += count;
    return {count};
  }

  absl::Status Drain() override { return TakeInput(); }

  void Save(State& state) const override {
    SaveCounters(state);
    state.Write(delivered_ > 0 ? before_input_ : TakeSnapshot(input()));
  }

  absl::Status Restore(StateReader& state) override {
    all_.Clear();
    RestoreCounters(state);
    MF_RETURN_IF_ERROR(RestoreSnapshot(input(), state));
    return delivered_ > 0 ? TakeInput() : absl::OkStatus();
  }

 private:
  absl::Status TakeInput() {
    if (all_.size() == size_) return absl::OkStatus();
    before_input_ = TakeSnapshot(input());
    input().Open();
    // Hashed, not added: neighbouring seeds must not share orders.
    const PhiloxStream keys = {
        .key = static_cast<uint64_t>(shuffling_.seed.value())};
    permutation_ = Permutation(
        size_, keys.Word64(shuffling_.reshuffle ? openings_ - 1 : 0));
    return input().Advance(kUnbounded, &all_).status;
  }

  void Append(int64_t count, Block& out) const {
    RowOrder order = {.count = count,
                      .positions = {.start = delivered_},
                      .permutation = permutation_};
    // In the usual case the gather evaluates the permutation, on all threads or
    // on the GPU, and this thread does nothing for each row.
    if (const Segment& first = all_.segments()[0];
        first.size() == size_ && first.rows.is_progression()) {
      order.permuted_rows = first.rows.positions;
      out.Append(first.With(order));
      return;
    }
    std::vector<int64_t> positions(count);
    order.Expand(positions.data());
    Picker picker(out, count);
    for (const int64_t position : positions) {
      const auto [segment, offset] = all_.Locate(position);
      picker.Pick(segment->table, segment->rows[offset]);
    }
    picker.Flush();
  }

  const Shuffling& shuffling_;
  const int64_t size_;
  int64_t openings_ = 0;
  int64_t delivered_ = 0;
  State before_input_;
  Block all_;
  Permutation permutation_;
};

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

class GlobalShuffleStage final : public Stage {
 public:
  explicit GlobalShuffleStage(const ShuffleOptions& options)
      : shuffling_(options) {}

  std::string name() const override { return "GlobalShuffle"; }
  std::string arguments() const override { return Concat(shuffling_); }

  StagePtr WithDrawnSeed(int64_t seed) const override {
    auto stage = std::make_shared<GlobalShuffleStage>(*this);
    stage->shuffling_.seed = Seed::Drawn(seed);
    return stage;
  }
  std::optional<int64_t> drawn_seed() const override {
    return shuffling_.seed.if_drawn();
  }

  StageId id() const override {
    StageId id = {"GlobalShuffle"};
    shuffling_.AddArguments(id);
    return id;
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .goes_by_position = true,
            .shuffle_window = kUnbounded,
            .shuffling = shuffling_};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (!inputs[0]->properties().random_access) {
      return InvalidArgument("its input must allow random access, and ",
                             FirstObstacle(*inputs[0])->label(),
                             " does not; put the global shuffle before that "
                             "stage, or use a shuffle with a buffer");
    }
    Properties properties = inputs[0]->properties();
    properties.remembers_passes |= shuffling_.reshuffle;
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<GlobalShuffleCursor>(node, context, shuffling_);
  }

 private:
  Shuffling shuffling_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::GlobalShuffle(ShuffleOptions options) const {
  if (!node_.ok()) return *this;
  const auto stage = std::make_shared<internal::GlobalShuffleStage>(options);
  // A mistake should show before the files are read.
  Dataset trial =
      Extend(Dataset(internal::WithIndexes(*node_, /*trial=*/true)), stage);
  if (!trial.status().ok()) return trial;
  return Extend(Dataset(internal::WithIndexes(*node_, /*trial=*/false)), stage);
}

}  // namespace mirrorfeed
