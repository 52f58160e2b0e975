#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/stages/shard.h"

namespace mirrorfeed {
namespace internal {
namespace {

class SkipCursor final : public ChainedCursor {
 public:
  SkipCursor(const Node& node, RunContext& context, int64_t count)
      : ChainedCursor(node, context), count_(count) {
    Track({{&skipped_, std::max<int64_t>(count, 0)}});
  }

  void Open() override {
    skipped_ = 0;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    if (count == 0 || skips_all()) return {};
    AdvanceResult skipping = input().Advance(count_ - skipped_, nullptr);
    skipped_ += skipping.count;
    if (skipped_ < count_) return {0, std::move(skipping.status)};
    return input().Advance(count, out);
  }

  absl::Status Drain() override {
    return skips_all() ? absl::OkStatus() : input().Drain();
  }

 private:
  // The input is then never read: it may be endless.
  bool skips_all() const { return count_ < 0; }

  const int64_t count_;
  int64_t skipped_ = 0;
};

class SkipStage final : public Stage {
 public:
  explicit SkipStage(int64_t count) : count_(count) {}

  std::string name() const override { return "Skip"; }
  std::string arguments() const override { return std::to_string(count_); }
  bool is_noop() const override { return count_ == 0; }

  StageId id() const override { return {"Skip", {{"count", count_}}}; }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .selects_by_position = !is_noop(),
            .evaluates = Evaluates::kNothing};
  }

  // Skipping in an endless dataset only goes forward, and splits nothing.
  absl::Status CheckUse(Inputs inputs) const override {
    if (count_ <= 0 || inputs[0]->properties().may_be_endless)
      return absl::OkStatus();
    // A fixed order is how `take` and `skip` set data aside.
    if (const Node* sample = FindNodeOrInner(*inputs[0], [](const Node& node) {
          const Traits traits = node.traits();
          return traits.draws_with_replacement && traits.shuffling->is_fixed();
        })) {
      return InvalidArgument(
          "it would keep elements that it has also skipped, because ",
          sample->label(),
          " draws with replacement; to set data aside, use `split` before "
          "that");
    }
    const Node* const shuffle =
        FindNodeOrInner(*inputs[0], [](const Node& node) {
          const std::optional<Shuffling> shuffling = node.traits().shuffling;
          return shuffling && !shuffling->is_explicit;
        });
    if (shuffle == nullptr) return absl::OkStatus();
    return InvalidArgument(
        "it would skip other elements in each epoch or run, because of ",
        shuffle->label(),
        "; to set data aside, use `split` before the shuffle; or give the "
        "shuffle both a `seed` and `reshuffle_each_iteration`");
  }

  std::optional<int64_t> CountBefore(const Node& /*node*/, size_t /*input*/,
                                     int64_t position) const override {
    return count_ < 0 ? 0 : std::max<int64_t>(position - count_, 0);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    if (count_ < 0) {
      properties.cardinality = 0;
    } else if (IsCount(properties.cardinality)) {
      properties.cardinality -= std::min(properties.cardinality, count_);
    }
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<SkipCursor>(node, context, count_);
  }

 private:
  int64_t count_;
};

}  // namespace

StagePtr MakeSkipStage(int64_t count) {
  return std::make_shared<SkipStage>(count);
}

}  // namespace internal

Dataset Dataset::Skip(int64_t count) const {
  return AppendStage(*this, internal::MakeSkipStage(count));
}

}  // namespace mirrorfeed
