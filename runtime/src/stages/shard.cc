#include "runtime/interface/stages/shard.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed {
namespace internal {
namespace {

// The first element of `all`, and every `step`-th after it.
Block Every(int64_t step, const Block& all) {
  Block out;
  int64_t next = 0;
  for (const Segment& segment : all.segments()) {
    if (next >= segment.size()) {
      next -= segment.size();
      continue;
    }
    const int64_t rest = segment.size() - next;
    out.Append(
        segment.With(segment.rows.Slice(next, CeilDivide(rest, step), step)));
    next = step - 1 - (rest - 1) % step;
  }
  return out;
}

class ShardCursor final : public ChainedCursor {
 public:
  ShardCursor(const Node& node, RunContext& context, int64_t shards,
              int64_t index)
      : ChainedCursor(node, context), shards_(shards), index_(index) {
    Track({{&gap_, shards_ - 1}});
  }

  void Open() override {
    gap_ = index_;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) override {
    // Other shards' elements come along, so take few unless they cost nothing.
    const Properties& properties = input_properties();
    const bool is_free =
        out == nullptr || (properties.random_access && !properties.holds_bytes);
    const int64_t max_at_once =
        is_free ? kUnbounded / shards_
                : std::max<int64_t>(
                      1, context().MaxBlockSize(properties) / shards_);
    int64_t done = 0;
    while (done < count) {
      AdvanceResult skipping = input().Advance(gap_, nullptr);
      gap_ -= skipping.count;
      if (gap_ > 0) return {done, std::move(skipping.status)};

      const int64_t span =
          (std::min(count - done, max_at_once) - 1) * shards_ + 1;
      Block all;
      AdvanceResult part =
          input().Advance(span, out != nullptr ? &all : nullptr);
      if (out != nullptr) {
        const absl::Status status = AppendKept(
            Every(shards_, all), shards_, properties, *context().memory, *out);
        if (!status.ok()) return {done, status};
      }
      done += CeilDivide(part.count, shards_);
      if (part.count > 0) gap_ = shards_ - 1 - (part.count - 1) % shards_;
      if (part.count < span) return {done, std::move(part.status)};
    }
    return {done};
  }

 private:
  const int64_t shards_;
  const int64_t index_;
  int64_t gap_ = 0;  // The elements before the next one of this shard.
};

class ShardStage final : public Stage {
 public:
  ShardStage(int64_t shards, int64_t index, bool is_for_workers)
      : shards_(shards), index_(index), is_for_workers_(is_for_workers) {}

  std::string name() const override { return "Shard"; }
  std::string arguments() const override {
    return Concat("index ", index_, " of ", shards_);
  }
  bool is_noop() const override { return shards_ == 1; }

  StageId id() const override {
    return {"Shard", {{"index", index_}, {"num_shards", shards_}}};
  }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .selects_by_position = !is_for_workers_ && !is_noop(),
            .shards = true,
            .evaluates = Evaluates::kNothing};
  }

  std::optional<int64_t> CountBefore(const Node& /*node*/, size_t /*input*/,
                                     int64_t position) const override {
    return CeilDivide(position - std::min(position, index_), shards_);
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    if (shards_ < 1) return InvalidArgument("num_shards must be at least 1");
    if (index_ < 0 || index_ >= shards_) {
      return InvalidArgument("index must be from 0 to ", shards_ - 1);
    }
    Properties properties = inputs[0]->properties();
    if (is_for_workers_ && shards_ > 1) properties.worker = index_;
    if (int64_t& count = properties.cardinality; IsCount(count)) {
      count = CeilDivide(count - std::min(count, index_), shards_);
    }
    return properties;
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<ShardCursor>(node, context, shards_, index_);
  }

 private:
  int64_t shards_;
  int64_t index_;
  bool is_for_workers_;
};

// A strategy refuses to run one that has not been replaced.
class HintStage final : public Stage {
 public:
  std::string name() const override { return "Shard"; }
  std::string arguments() const override { return "hint"; }
  StageId id() const override { return {"ShardHint"}; }
  StageKind kind() const override { return StageKind::kShardHint; }
  Keeps keeps() const override {
    return {.random_access = true, .provenance = true};
  }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .shards = true,
            .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    return inputs[0]->properties();
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return node.inputs()[0]->MakeCursor(context);
  }
};

}  // namespace

StagePtr MakeWorkerShard(int64_t workers, int64_t index) {
  return std::make_shared<ShardStage>(workers, index, /*is_for_workers=*/true);
}

}  // namespace internal

Dataset Dataset::Shard(int64_t num_shards, int64_t index) const {
  return AppendStage(*this, std::make_shared<internal::ShardStage>(
                                num_shards, index, /*is_for_workers=*/false));
}

Dataset Dataset::ShardHint() const {
  return AppendStage(*this, std::make_shared<internal::HintStage>());
}

}  // namespace mirrorfeed
