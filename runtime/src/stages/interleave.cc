#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/interface/stages/inner_pipeline.h"
#include "runtime/interface/tables/specs.h"
#include "runtime/src/stages/interleave_cursor.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Each slot has buffers, and an endless input would fill every one.
constexpr int64_t kLongestCycle = 65536;

// Even with a seed of its own, such a stage draws other numbers for each outer
// element, by that element's position.
bool DrawsByPosition(const Node& inner) {
  return FindNodeOrInner(inner, [](const Node& node) {
           return node.traits().seeds_by_position || node.stage()->drawn_seed();
         }) != nullptr;
}

class InterleaveStage final : public NestedStage {
 public:
  InterleaveStage(std::string name, const InterleaveOptions& options,
                  InnerPipeline make, absl::StatusOr<NodePtr> example)
      : name_(std::move(name)),
        example_(std::move(example)),
        is_deterministic_(options.deterministic),
        example_is_given_(options.example.has_value()),
        seed_(options.seed || (example_.ok() && DrawsSeeds(**example_))
                  ? std::optional(Seed(options.seed))
                  : std::nullopt),
        interleaving_{std::move(make), options.cycle_length,
                      options.block_length,
                      seed_ ? static_cast<uint64_t>(seed_->value()) : 0} {}

  std::string name() const override { return name_; }
  std::string arguments() const override {
    std::vector<std::string> parts;
    if (interleaving_.cycle_length != 1)
      parts.push_back(Concat("cycle ", interleaving_.cycle_length));
    if (interleaving_.block_length != 1)
      parts.push_back(Concat("block ", interleaving_.block_length));
    if (seed_) parts.push_back(Concat(*seed_));
    return absl::StrJoin(parts, ", ");
  }
  StagePtr WithDrawnSeed(int64_t seed) const override {
    auto stage = std::make_shared<InterleaveStage>(*this);
    stage->seed_ = Seed::Drawn(seed);
    stage->interleaving_.seed = seed;
    return stage;
  }
  std::optional<int64_t> drawn_seed() const override {
    return seed_ ? seed_->if_drawn() : std::nullopt;
  }
  NodePtr example() const override { return example_.value_or(nullptr); }
  bool example_varies() const override { return !example_is_given_; }
  InnerPipeline inner_pipeline() const override { return interleaving_.make; }

  StageId id() const override {
    StageId id = {name_,
                  {{"cycle_length", interleaving_.cycle_length},
                   {"block_length", interleaving_.block_length}}};
    if (seed_) id.arguments.emplace_back("seed", seed_->value());
    return id;
  }

  Traits traits(const Node& /*node*/) const override {
    return {.is_per_element = !seed_ && !DrawsByPosition(**example_),
            .is_nondeterministic = !is_deterministic_,
            .evaluates = Evaluates::kOuterElements,
            .evaluated_part = "all fields of its input"};
  }
  StagePtr WithInner(const InnerRewrite& rewrite,
                     const NodePtr& example) const override {
    auto stage = std::make_shared<InterleaveStage>(*this);
    stage->example_ = example;
    stage->interleaving_.make =
        [rewrite, make = interleaving_.make](const ElementView& outer) {
          const Dataset inner = make(outer);
          return inner.node().ok() ? Dataset(rewrite(*inner.node())) : inner;
        };
    return stage;
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (interleaving_.cycle_length < 1 ||
        interleaving_.cycle_length > kLongestCycle) {
      return InvalidArgument("cycle_length must be from 1 to ", kLongestCycle);
    }
    if (interleaving_.block_length < 1)
      return InvalidArgument("block_length must be at least 1");
    MF_RETURN_IF_ERROR(example_.status());
    if (FindNode(**example_, [](const Node& node) {
          return node.is(StageKind::kShardHint);
        }) != nullptr) {
      return InvalidArgument(
          "a hint cannot be in an inner pipeline; put it before or after this "
          "stage");
    }
    const Properties& outer = inputs[0]->properties();
    const Properties& inner = (*example_)->properties();
    // An example tells nothing of what depends on the outer element.
    return Properties{
        .spec = inner.spec,
        .cardinality =
            outer.cardinality > 0 ? kUnknownCardinality : outer.cardinality,
        .is_batch = inner.is_batch,
        .worker = outer.worker,
        .prefetch = std::max(outer.prefetch, inner.prefetch),
        .remembers_passes = outer.remembers_passes || inner.remembers_passes ||
                            seed_.has_value(),
        .has_side_effects = outer.has_side_effects || inner.has_side_effects,
        .may_block = outer.may_block || inner.may_block,
        .may_be_endless = outer.may_be_endless || inner.may_be_endless,
        .holds_bytes = true,
        .may_fail = true,
        .workload = inner.workload,
        .padding = inner.padding};
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return MakeInterleaveCursor(node, context, interleaving_);
  }

 private:
  std::string name_;
  absl::StatusOr<NodePtr> example_;
  bool is_deterministic_;
  bool example_is_given_;
  std::optional<Seed> seed_;
  Interleaving interleaving_;
};

absl::StatusOr<NodePtr> ExampleOf(const InnerPipeline& make,
                                  const InterleaveOptions& options,
                                  const Node& outer) {
  if (make == nullptr) return InvalidArgument("the inner pipeline is null");
  if (HasRagged(outer.properties().spec))
    return InvalidArgument("its input must not be ragged; unbatch it first");
  if (options.example)
    return Annotate("its inner pipeline", options.example->node());
  return CatchExceptions([&] { return BuildFirstInner(make, outer); });
}

Dataset Interleaved(std::string name, const Dataset& outer, InnerPipeline make,
                    const InterleaveOptions& options) {
  if (!outer.node().ok()) return outer;
  absl::StatusOr<NodePtr> example = ExampleOf(make, options, **outer.node());
  return AppendStage(outer, std::make_shared<InterleaveStage>(
                                std::move(name), options, std::move(make),
                                std::move(example)));
}

}  // namespace
}  // namespace internal

Dataset Dataset::Interleave(InnerPipeline inner,
                            const InterleaveOptions& options) const {
  return internal::Interleaved("Interleave", *this, std::move(inner), options);
}

Dataset Dataset::FlatMap(InnerPipeline inner) const {
  return FlatMap(std::move(inner), {});
}

Dataset Dataset::FlatMap(InnerPipeline inner,
                         const FlatMapOptions& options) const {
  return internal::Interleaved(
      "FlatMap", *this, std::move(inner),
      {.example = options.example, .seed = options.seed});
}

}  // namespace mirrorfeed
