#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/src/stages/branch_salt.h"
#include "runtime/src/tables/combiner.h"

namespace mirrorfeed {
namespace internal {
namespace {

class ConcatenateCursor final : public ChainedCursor {
 public:
  ConcatenateCursor(const Node& node, RunContext& context)
      : ChainedCursor(node, context),
        second_(MakeSecond(node, context)),
        arrange_(MakeFieldReorderer(node.inputs()[1]->properties().spec,
                                    node.properties().spec)) {
    Track({{&first_has_ended_, 1}});
  }

  void Open() override {
    first_has_ended_ = 0;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    AdvanceResult first;
    if (first_has_ended_ == 0) {
      first = input().Advance(count, out);
      if (first.count == count || !first.status.ok()) return first;
      OpenSecond();
    }
    Block taken;
    AdvanceResult second = second_->Advance(count - first.count,
                                            out != nullptr ? &taken : nullptr);
    if (out != nullptr)
      out->Append(arrange_ != nullptr ? arrange_(taken) : taken);
    return {first.count + second.count, std::move(second.status)};
  }

  absl::Status Drain() override {
    if (first_has_ended_ == 0) {
      MF_RETURN_IF_ERROR(input().Drain());
      OpenSecond();
    }
    return second_->Drain();
  }

  void Save(State& state) const override {
    ChainedCursor::Save(state);
    second_->Save(state);
  }

  absl::Status Restore(StateReader& state) override {
    MF_RETURN_IF_ERROR(ChainedCursor::Restore(state));
    return second_->Restore(state);
  }

 private:
  static std::unique_ptr<Cursor> MakeSecond(const Node& node,
                                            RunContext& context) {
    const BranchSalt salt(node, 1, context);
    return node.inputs()[1]->MakeCursor(context);
  }

  // As in tf.data, only a pass that gets there opens it.
  void OpenSecond() {
    first_has_ended_ = 1;
    second_->Open();
  }

  const std::unique_ptr<Cursor> second_;
  const std::function<Block(const Block&)> arrange_;
  int64_t first_has_ended_ = 0;
};

class ConcatenateStage final : public Stage {
 public:
  std::string name() const override { return "Concatenate"; }
  std::string arguments() const override { return ""; }

  StageId id() const override { return {"Concatenate"}; }
  Keeps keeps() const override { return {.random_access = true}; }

  std::optional<int64_t> CountBefore(const Node& node, size_t input,
                                     int64_t position) const override {
    return input == 0
               ? position
               : SaturatingAdd(node.inputs()[0]->properties().cardinality,
                               position);
  }

  Traits traits(const Node& /*node*/) const override {
    return {.evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    MF_ASSIGN_OR_RETURN(Properties properties, MergeProperties(inputs));
    properties.cardinality =
        SumOfCardinalities(inputs[0]->properties().cardinality,
                           inputs[1]->properties().cardinality);
    properties.random_access &= IsCount(properties.cardinality);
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<ConcatenateCursor>(node, context);
  }
};

}  // namespace
}  // namespace internal

Dataset Dataset::Concatenate(const Dataset& next) const {
  return AppendStage(*this, std::make_shared<internal::ConcatenateStage>(),
                     std::span(&next, 1));
}

}  // namespace mirrorfeed
