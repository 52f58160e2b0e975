#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/budget.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/number.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/src/stages/permuting.h"
#include "runtime/src/stages/row_weights.h"
#include "runtime/src/stages/weighted_draws.h"
#include "runtime/src/tables/picker.h"
#include "runtime/src/tables/rearranged_table.h"
#include "runtime/src/tables/selection.h"

namespace mirrorfeed {
namespace internal {
namespace {

constexpr int64_t kMaxWeightedDraws = int64_t{1} << 48;

// Row k is the element of draw k.
class DrawnTable final : public RearrangedTable {
 public:
  DrawnTable(Block input, std::shared_ptr<const WeightedDraws> draws)
      : RearrangedTable(std::move(input)), draws_(std::move(draws)) {}

 private:
  void FindPositions(std::span<int64_t> rows) const override {
    draws_->Apply(rows);
  }

  const std::shared_ptr<const WeightedDraws> draws_;
};

class WeightedSampleCursor final : public PermutingCursor {
 public:
  WeightedSampleCursor(const Node& node, RunContext& context,
                       const Shuffling& shuffling, WeightsPtr weights,
                       bool replacement)
      : PermutingCursor(node, context, shuffling),
        weights_(std::move(weights)),
        replacement_(replacement) {}

 private:
  void StartPass(int64_t /*pass*/, uint64_t key) override {
    const Properties& properties = node().properties();
    draws_ = replacement_ ? DrawsWithReplacement(weights_, key)
                          : DrawsWithoutReplacement(weights_, key,
                                                    properties.cardinality);
    // The resident path needs the rows of the source's own table.
    table_ = !properties.provenance && RearrangedTable::CanHold(all())
                 ? std::make_shared<DrawnTable>(all(), draws_)
                 : nullptr;
  }

  absl::Status Append(int64_t first, int64_t count, Block& out) override {
    if (!charge_) {
      MF_ASSIGN_OR_RETURN(
          charge_, Annotate(node().label(),
                            context().memory->TakeCharge(weights_->bytes())));
    }
    if (const absl::Status status = draws_->Prepare(first + count, context());
        !status.ok())
      return Annotate(node().label(), status);
    if (table_ != nullptr) {
      out.Append({table_, RowOrder::Run(first, count)});
      return absl::OkStatus();
    }
    std::vector<int64_t> positions(count);
    std::iota(positions.begin(), positions.end(), first);
    draws_->Apply(positions);
    AppendAt(all(), positions, out);
    return absl::OkStatus();
  }

  const WeightsPtr weights_;
  const bool replacement_;
  // The weights were read before there was a feed.
  std::optional<Charge> charge_;
  std::shared_ptr<WeightedDraws> draws_;
  TablePtr table_;
};

// It can run once it has its weights. Then it needs no field of its input.
class WeightedSampleStage final : public Stage {
 public:
  explicit WeightedSampleStage(WeightedSampleOptions options)
      : options_(std::move(options)),
        shuffling_({options_.seed, options_.reshuffle_each_iteration}) {}

  StagePtr WithWeights(WeightsPtr weights) const {
    auto stage = std::make_shared<WeightedSampleStage>(*this);
    stage->weights_ = std::move(weights);
    return stage;
  }

  std::string name() const override { return "WeightedSample"; }
  std::string arguments() const override {
    std::string text;
    if (options_.weights) text += Concat("by ", *options_.weights, ", ");
    if (options_.balance) text += Concat("balancing ", *options_.balance, ", ");
    if (options_.power)
      text += Concat("power ", NumberText(*options_.power), ", ");
    if (options_.num_samples) text += Concat(*options_.num_samples, " draws, ");
    if (!options_.replacement) text += "no replacement, ";
    return Concat(text, shuffling_);
  }

  StagePtr WithDrawnSeed(int64_t seed) const override {
    auto stage = std::make_shared<WeightedSampleStage>(*this);
    stage->shuffling_.seed = Seed::Drawn(seed);
    return stage;
  }
  std::optional<int64_t> drawn_seed() const override {
    return shuffling_.seed.if_drawn();
  }

  // With all the weights in it, since a change of any one moves most draws.
  StageId id() const override {
    StageId id = {
        "WeightedSample",
        {{"weights_checksum", ChecksumText(weights_->checksum())},
         {"num_samples", options_.num_samples.value_or(weights_->size())},
         {"replacement", options_.replacement}}};
    shuffling_.AddArguments(id);
    return id;
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& node) const override {
    const int64_t pass_bytes =
        options_.replacement
            ? 0
            : BytesWithoutReplacement(weights_->size(),
                                      node.properties().cardinality);
    return {.passes_fields = true,
            .shuffle_window = kUnbounded,
            .shuffling = shuffling_,
            .draws_by_weight = true,
            .draws_with_replacement = options_.replacement,
            .evaluates = Evaluates::kNothing,
            .memory = weights_->bytes() + pass_bytes};
  }

  absl::Status CheckUse(Inputs inputs) const override {
    MF_RETURN_IF_ERROR(
        CheckRandomAccess(*inputs[0], "put this stage before that one"));
    return CheckWeightField(*inputs[0], options_);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    MF_RETURN_IF_ERROR(Validate());
    MF_ASSIGN_OR_RETURN(Properties properties,
                        InferPermuted(*inputs[0], shuffling_));
    int64_t& count = properties.cardinality;
    if (weights_ != nullptr && weights_->size() != count) {
      return FailedPrecondition("it has the weights of ", weights_->size(),
                                " elements, but now its input has ", count);
    }
    count = options_.num_samples.value_or(count);
    // A later shuffle would have the rows of a whole pass listed.
    if (count > kMaxListedRows) properties.provenance.reset();
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<WeightedSampleCursor>(
        node, context, shuffling_, weights_, options_.replacement);
  }

 private:
  absl::Status Validate() const {
    if (const int64_t draws = options_.num_samples.value_or(1);
        draws < 1 || draws > kMaxWeightedDraws) {
      return InvalidArgument("num_samples must be from 1 to ",
                             kMaxWeightedDraws, ", got ", draws);
    }
    if (!options_.power) return absl::OkStatus();
    if (!options_.balance)
      return InvalidArgument("`power` is only for `balance`");
    if (*options_.power >= 0 && *options_.power <= 1) return absl::OkStatus();
    return InvalidArgument("power must be from 0 to 1, got ",
                           NumberText(*options_.power));
  }

  WeightedSampleOptions options_;
  Shuffling shuffling_;
  WeightsPtr weights_;
};

Dataset::NodeOr SampleByWeight(const Dataset& input,
                               const WeightedSampleOptions& options) {
  // Without its weights first, so that a mistake shows before they are read.
  const auto stage = std::make_shared<WeightedSampleStage>(options);
  const Dataset checked =
      ExtendIndexed(input, [&](const Node&) -> StagePtr { return stage; });
  MF_ASSIGN_OR_RETURN(const NodePtr node, checked.node());
  MF_ASSIGN_OR_RETURN(
      WeightsPtr weights,
      Annotate(node->label(), ReadWeights(node->inputs()[0], options)));
  return node->With(stage->WithWeights(std::move(weights)), node->inputs());
}

}  // namespace
}  // namespace internal

Dataset Dataset::WeightedSample(const WeightedSampleOptions& options) const {
  return Dataset(internal::SampleByWeight(*this, options));
}

}  // namespace mirrorfeed
