#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/src/graph/joining_cursor.h"
#include "runtime/src/stages/zip_seeds.h"
#include "runtime/src/tables/combiner.h"

namespace mirrorfeed {
namespace internal {
namespace {

Combiner CombinerFor(Inputs inputs) {
  std::vector<size_t> field_counts;
  for (const NodePtr& input : inputs)
    field_counts.push_back(input->properties().spec.size());
  return Combiner::OfAllFields(field_counts);
}

class ZipCursor final : public JoiningCursor {
 public:
  ZipCursor(const Node& node, RunContext& context)
      : JoiningCursor(node), combiner_(CombinerFor(node.inputs())) {
    for (const NodePtr& input : node.inputs())
      inputs().emplace_back(*input, context);
  }

  void Open() override {
    ended_ = false;
    JoiningCursor::Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    AdvanceResult progress;
    while (progress.count < count && !ended_) {
      const int64_t length = NextLength(count - progress.count);
      // As in tf.data, every input is asked, even after one has failed or
      // ended.
      std::vector<Block> parts(inputs().size());
      for (size_t i = 0; i < parts.size(); ++i) {
        const AdvanceResult part = inputs()[i].Advance(length, &parts[i]);
        ended_ |= part.status.ok() && part.count < length;
        if (IsFatal(part.status)) progress.status = part.status;
        progress.status.Update(part.status);
      }
      if (ended_ || !progress.status.ok()) break;
      if (out != nullptr) combiner_.Append(parts, *out);
      progress.count += length;
    }
    return progress;
  }

  void Save(State& state) const override {
    state.Write(ended_ ? 1 : 0);
    JoiningCursor::Save(state);
  }

  absl::Status Restore(StateReader& state) override {
    ended_ = state.ReadBool();
    return JoiningCursor::Restore(state);
  }

 private:
  // A number of elements that all inputs have, or else one.
  int64_t NextLength(int64_t wanted) {
    int64_t length = wanted;
    for (Lookahead& input : inputs()) {
      input.set_reach(wanted);
      length = std::min(length, input.AtHand(1));
    }
    return std::max<int64_t>(length, 1);
  }

  Combiner combiner_;
  bool ended_ = false;
};

int64_t ShorterOf(int64_t a, int64_t b) {
  if (a == 0 || b == kInfinite) return a;
  if (b == 0 || a == kInfinite) return b;
  return std::min(a, b);  // An unknown one is negative.
}

class ZipStage final : public Stage {
 public:
  std::string name() const override { return "Zip"; }
  std::string arguments() const override { return ""; }

  StageId id() const override { return {"Zip"}; }
  StageKind kind() const override { return StageKind::kZip; }
  Keeps keeps() const override { return {.random_access = true}; }

  // One seed for several branches is meant to keep their rows together.
  absl::Status CheckUse(Inputs inputs) const override {
    std::map<int64_t, const Node*> by_seed;
    for (const NodePtr& input : inputs) {
      const Node* other = nullptr;
      const Node* const shuffle = FindNode(*input, [&](const Node& node) {
        const Traits traits = node.traits();
        if (!traits.blocks || !traits.shuffling) return false;
        other = by_seed.try_emplace(traits.shuffling->seed.value(), &node)
                    .first->second;
        return other->traits().blocks != traits.blocks;
      });
      if (shuffle == nullptr) continue;
      return InvalidArgument(
          other->label(), " and ", shuffle->label(),
          " have one seed but other orders, since blocks go by bytes; zip "
          "first and then shuffle, or give them different seeds");
    }
    return absl::OkStatus();
  }

  Traits traits(const Node& /*node*/) const override {
    return {.evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (inputs.empty()) return InvalidArgument("it needs an input");
    // Inherit takes back each of these claims that an input does not make.
    Properties zipped = {.largest = ElementSpec(),
                         .cardinality = kInfinite,
                         .batch_size = inputs[0]->properties().batch_size,
                         .is_batch = true,
                         .random_access = true,
                         .may_be_endless = false};
    for (const NodePtr& node : inputs) {
      const Properties& input = node->properties();
      std::ranges::copy(input.spec, std::back_inserter(zipped.spec));
      if (!input.largest) zipped.largest.reset();
      if (zipped.largest)
        std::ranges::copy(*input.largest, std::back_inserter(*zipped.largest));
      if (zipped.batch_size != input.batch_size) zipped.batch_size.reset();
      zipped.cardinality = ShorterOf(zipped.cardinality, input.cardinality);
      Inherit(input, zipped);
    }
    return zipped;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<ZipCursor>(node, context);
  }
};

}  // namespace
}  // namespace internal

Dataset Zip(const std::vector<Dataset>& inputs) {
  return internal::MakeSource(std::make_shared<internal::ZipStage>(),
                              internal::ReseedBranches(inputs));
}

}  // namespace mirrorfeed
