#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed {
namespace internal {
namespace {

class TakeCursor final : public ChainedCursor {
 public:
  TakeCursor(const Node& node, RunContext& context, int64_t limit)
      : ChainedCursor(node, context), limit_(limit) {
    Track({{&taken_, limit_}});
  }

  void Open() override {
    taken_ = 0;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    AdvanceResult progress =
        input().Advance(std::min(count, limit_ - taken_), out);
    taken_ += progress.count;
    return progress;
  }

  absl::Status Drain() override {
    return DrainByRunning(*this, input_properties());
  }

 private:
  const int64_t limit_;
  int64_t taken_ = 0;
};

class TakeStage final : public Stage {
 public:
  explicit TakeStage(int64_t count) : count_(count) {}

  std::string name() const override { return "Take"; }
  std::string arguments() const override { return std::to_string(count_); }
  bool is_noop() const override { return count_ < 0; }

  StageId id() const override { return {"Take", {{"count", count_}}}; }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .selects_by_position = !is_noop(),
            .evaluates = Evaluates::kNothing};
  }

  std::optional<int64_t> CountBefore(const Node& /*node*/, size_t /*input*/,
                                     int64_t position) const override {
    return is_noop() ? position : std::min(position, count_);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    int64_t& cardinality = properties.cardinality;
    if (count_ < 0) return properties;
    if (count_ == 0 || cardinality == kInfinite) cardinality = count_;
    if (IsCount(cardinality)) cardinality = std::min(cardinality, count_);
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<TakeCursor>(node, context,
                                        count_ < 0 ? kUnbounded : count_);
  }

 private:
  int64_t count_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Take(int64_t count) const {
  return AppendStage(*this, std::make_shared<internal::TakeStage>(count));
}

}  // namespace mirrorfeed
