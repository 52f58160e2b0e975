#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/src/stages/permuting.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed {
namespace internal {
namespace {

class GlobalShuffleCursor final : public PermutingCursor {
 public:
  GlobalShuffleCursor(const Node& node, RunContext& context,
                      const Shuffling& shuffling)
      : PermutingCursor(node, context, shuffling) {}

 private:
  void StartPass(int64_t /*pass*/, uint64_t key) override {
    permutation_ = Permutation(all().size(), key);
  }

  absl::Status Append(int64_t first, int64_t count, Block& out) override {
    RowOrder order = {.count = count,
                      .positions = {.start = first},
                      .permutation = permutation_};
    // In the usual case the gather evaluates the permutation, on all threads or
    // on the GPU, and this thread does nothing for each row.
    if (const Segment& only = all().segments()[0];
        only.size() == all().size() && only.rows.is_progression()) {
      order.permuted_rows = only.rows.positions;
      out.Append(only.With(order));
      return absl::OkStatus();
    }
    std::vector<int64_t> positions(count);
    order.Expand(positions.data());
    AppendAt(all(), positions, out);
    return absl::OkStatus();
  }

  Permutation permutation_;
};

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
            .shuffle_window = kUnbounded,
            .shuffling = shuffling_,
            .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    return InferPermuted(*inputs[0], shuffling_);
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
  return internal::ExtendIndexed(
      *this,
      [&](const internal::Node&) -> internal::StagePtr { return stage; });
}

}  // namespace mirrorfeed
