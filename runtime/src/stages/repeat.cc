#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "base/interface/arithmetic.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Random access takes a segment for each pass.
constexpr int64_t kMaxPassesForRandomAccess = 1024;

class RepeatCursor final : public ChainedCursor {
 public:
  RepeatCursor(const Node& node, RunContext& context, int64_t passes)
      : ChainedCursor(node, context), passes_(passes) {
    Track({{&passes_left_, passes_}, {&in_this_pass_}});
  }

  void Open() override {
    passes_left_ = passes_;
    in_this_pass_ = 0;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    int64_t done = 0;
    while (done < count && passes_left_ > 0) {
      if (out == nullptr) done += SkipWholePasses(count - done);
      AdvanceResult part = input().Advance(count - done, out);
      done += part.count;
      in_this_pass_ += part.count;
      if (done == count) break;
      part.status.Update(context().CheckStop());
      if (!part.status.ok()) return {done, std::move(part.status)};
      const bool stays_empty =
          passes_ == kUnbounded || input_properties().cardinality == 0;
      if (in_this_pass_ == 0 && stays_empty) {
        passes_left_ = 0;
      } else {
        EndPass();
      }
    }
    return {done};
  }

  absl::Status Drain() override {
    if (!input_properties().remembers_passes) return absl::OkStatus();
    if (passes_ == kUnbounded) return Advance(kUnbounded, nullptr).status;
    for (; passes_left_ > 0; EndPass()) {
      MF_RETURN_IF_ERROR(context().CheckStop());
      MF_RETURN_IF_ERROR(input().Drain());
    }
    return absl::OkStatus();
  }

 private:
  void EndPass() {
    --passes_left_;
    in_this_pass_ = 0;
    // tf.data opens the input after the last pass too, which uses up the seeds
    // of a shuffle. It removes a single repeat, so that one does not.
    if (passes_ != 1) input().Open();
  }

  // Where all passes are alike, being some passes further on looks the same.
  int64_t SkipWholePasses(int64_t count) {
    const Properties& input = input_properties();
    if (!input.random_access || input.remembers_passes ||
        input.cardinality <= 0) {
      return 0;
    }
    const int64_t passes =
        std::min(count / input.cardinality, passes_left_ - 1);
    passes_left_ -= passes;
    return passes * input.cardinality;
  }

  const int64_t passes_;
  int64_t passes_left_ = 0;
  int64_t in_this_pass_ = 0;
};

class RepeatStage final : public Stage {
 public:
  explicit RepeatStage(int64_t count)
      : passes_(count < 0 ? kUnbounded : count) {}

  std::string name() const override { return "Repeat"; }
  std::string arguments() const override {
    return passes_ == kUnbounded ? "for ever" : std::to_string(passes_);
  }
  bool is_noop() const override { return passes_ == 1; }

  StageId id() const override {
    return {"Repeat", {{"count", passes_ == kUnbounded ? -1 : passes_}}};
  }
  StageKind kind() const override { return StageKind::kRepeat; }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true, .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    Properties properties = inputs[0]->properties();
    properties.cardinality = Cardinality(properties.cardinality);
    properties.random_access &=
        passes_ <= kMaxPassesForRandomAccess && IsCount(properties.cardinality);
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<RepeatCursor>(node, context, passes_);
  }

 private:
  int64_t Cardinality(int64_t input) const {
    if (passes_ == 0 || input == 0) return 0;
    if (passes_ == kUnbounded) return kInfinite;
    if (!IsCount(input)) return input;
    const int64_t total = SaturatingMultiply(input, passes_);
    return total == kUnbounded ? kUnknownCardinality : total;
  }

  int64_t passes_;
};

}  // namespace
}  // namespace internal

Dataset Dataset::Repeat(int64_t count) const {
  return AppendStage(*this, std::make_shared<internal::RepeatStage>(count));
}

}  // namespace mirrorfeed
