#include <algorithm>
#include <cstdint>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "base/interface/arithmetic.h"
#include "base/interface/checksum.h"
#include "base/interface/errors.h"
#include "mirrorfeed/dataset.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/seed.h"
#include "runtime/interface/graph/stored_size.h"
#include "runtime/src/stages/block_order.h"
#include "runtime/src/stages/block_table.h"
#include "runtime/src/stages/permuting.h"
#include "runtime/src/tables/picker.h"
#include "runtime/src/tables/rearranged_table.h"

namespace mirrorfeed {
namespace internal {
namespace {

// Orders follow from these, and saved states hold the results.
constexpr int64_t kDefaultLanes = 64;
constexpr int64_t kDefaultBlockBytes = int64_t{2} << 20;
constexpr int64_t kDefaultWindowBlocks = 2;
// A small input gets smaller blocks, or it would have too few to mix.
constexpr int64_t kMinWindowsInALane = 4;
// Large chunks get a window of one, and fewer lanes, so that the lanes' windows
// together take about so much.
constexpr int64_t kChunkWindowsBytes = int64_t{512} << 20;
// They may take more to keep a lane for each GPU of a host.
constexpr int64_t kLanesOfAHost = 8;
constexpr int64_t kMaxChunkWindowsBytes = int64_t{2} << 30;
constexpr int64_t kMaxLanes = 65536;
constexpr int64_t kMaxRunLength = int64_t{1} << 32;

// Joins neighbours until each has `rows`. The last may have fewer.
std::vector<int64_t> JoinedChunks(const std::vector<int64_t>& ends,
                                  int64_t rows) {
  std::vector<int64_t> joined;
  for (int64_t start = 0; const int64_t end : ends) {
    if (end - start >= rows || end == ends.back())
      joined.push_back(start = end);
  }
  return joined;
}

int64_t LanesForChunks(int64_t window_bytes, int64_t total_bytes) {
  int64_t lanes = kDefaultLanes;
  while (lanes > 1 &&
         window_bytes > (lanes > kLanesOfAHost ? kChunkWindowsBytes
                                               : kMaxChunkWindowsBytes) /
                            lanes)
    lanes /= 2;
  // If all of it is in memory anyway, fewer lanes would save nothing.
  return window_bytes >= total_bytes / lanes ? kDefaultLanes : lanes;
}

class BlockShuffleCursor final : public PermutingCursor {
 public:
  BlockShuffleCursor(const Node& node, RunContext& context,
                     const Shuffling& shuffling, const BlockSizes& sizes)
      : PermutingCursor(node, context, shuffling),
        sizes_(sizes),
        file_bytes_(StorageOf(node).file_bytes) {}

 private:
  void StartPass(int64_t pass, uint64_t key) override {
    order_ = std::make_unique<BlockOrder>(all().size(), sizes_, pass, key);
    table_ = RearrangedTable::CanHold(all())
                 ? MakeBlockTable(all(), *order_, file_bytes_)
                 : nullptr;
  }

  absl::Status Append(int64_t first, int64_t count, Block& out) override {
    if (table_ != nullptr) {
      out.Append({table_, RowOrder::Run(first, count)});
      return absl::OkStatus();
    }
    std::vector<int64_t> positions(count);
    std::iota(positions.begin(), positions.end(), first);
    order_->Apply(positions);
    AppendAt(all(), positions, out);
    return absl::OkStatus();
  }

  const BlockSizes sizes_;
  const int64_t file_bytes_;
  std::unique_ptr<const BlockOrder> order_;
  TablePtr table_;
};

class BlockShuffleStage final : public Stage {
 public:
  // The sizes are fixed now, so that no rewrite of the input changes the order.
  BlockShuffleStage(const Shuffling& shuffling,
                    const BlockShuffleOptions& options, const Node& input)
      : shuffling_(shuffling), options_(options) {
    if (!Validate().ok()) return;
    sizes_.window_blocks = options.window_blocks.value_or(kDefaultWindowBlocks);
    const int64_t row_bytes = StorageOf(input).row_bytes;
    int64_t rows = options.block_bytes.value_or(kDefaultBlockBytes) / row_bytes;
    if (!options.block_bytes) {
      rows = std::min(rows, input.properties().cardinality / lanes() /
                                sizes_.window_blocks / kMinWindowsInALane);
    }
    sizes_.block_rows = std::max<int64_t>(rows, 1);
    if (input.properties().random_access)
      FitToChunks(ChunkEndsOf(input), row_bytes);
    sizes_.lanes = lanes();
    sizes_.period = lanes() * options.run_length.value_or(1);
  }

  std::string name() const override { return "BlockShuffle"; }
  std::string arguments() const override {
    if (!Validate().ok()) return Concat(shuffling_);
    return Concat(shuffling_, ", ", sizes_.lanes, " lanes, windows of ",
                  sizes_.window_blocks, " x ", sizes_.block_rows, " rows");
  }

  StagePtr WithDrawnSeed(int64_t seed) const override {
    auto stage = std::make_shared<BlockShuffleStage>(*this);
    stage->shuffling_.seed = Seed::Drawn(seed);
    return stage;
  }
  std::optional<int64_t> drawn_seed() const override {
    return shuffling_.seed.if_drawn();
  }

  StagePtr ForBatch(const LaterBatch& batch) const override {
    const auto [size, spans_passes, is_of_a_part] = batch;
    // The rest of this order may go to batches of another size, as validation
    // data does.
    if (is_of_a_part && shuffling_.is_explicit) return nullptr;
    auto stage = std::make_shared<BlockShuffleStage>(*this);
    BlockSizes& sizes = stage->sizes_;
    sizes.spans_passes = spans_passes && shuffling_.reshuffle;
    if (options_.run_length) return stage;
    // Small batches take turns at the lanes.
    sizes.period =
        std::min(size, kMaxRunLength) * std::max<int64_t>(lanes() / size, 1);
    sizes.lanes = std::min(lanes(), sizes.period);
    return stage;
  }

  // The order stays the one that was laid out for the run's first batch size.
  SavedStage AsSaved(const StageId& saved) const override {
    const std::vector<int64_t> period = saved.NumbersOf<int64_t>("period");
    if (options_.run_length || period.size() != 1 || period[0] < 1 ||
        period[0] > kMaxRunLength * kMaxLanes)
      return {};
    auto stage = std::make_shared<BlockShuffleStage>(*this);
    stage->sizes_.period = period[0];
    stage->sizes_.lanes = std::min(lanes(), period[0]);
    return {stage};
  }

  StageId id() const override {
    StageId id = {"BlockShuffle",
                  {{"lanes", sizes_.lanes},
                   {"block_rows", sizes_.block_rows},
                   {"window_blocks", sizes_.window_blocks},
                   {"period", sizes_.period},
                   {"spans_passes", sizes_.spans_passes}}};
    if (const std::vector<int64_t>& ends = sizes_.block_ends; !ends.empty()) {
      id.arguments.emplace_back(
          "block_ends",
          int64_t{Checksum({reinterpret_cast<const char*>(ends.data()),
                            ends.size() * sizeof(int64_t)})});
    }
    shuffling_.AddArguments(id);
    return id;
  }
  Keeps keeps() const override { return {.random_access = true}; }

  Traits traits(const Node& /*node*/) const override {
    return {.passes_fields = true,
            .shuffle_window = kUnbounded,
            .shuffling = shuffling_,
            .blocks = sizes_,
            .evaluates = Evaluates::kNothing};
  }

  absl::StatusOr<Properties> Infer(Inputs inputs) const override {
    MF_RETURN_IF_ERROR(Validate());
    return InferPermuted(*inputs[0], shuffling_);
  }

  std::unique_ptr<Cursor> MakeCursor(const Node& node,
                                     RunContext& context) const override {
    return std::make_unique<BlockShuffleCursor>(node, context, shuffling_,
                                                sizes_);
  }

 private:
  int64_t lanes() const { return options_.lanes.value_or(default_lanes_); }

  void FitToChunks(const std::vector<int64_t>& ends, int64_t row_bytes) {
    if (ends.empty()) return;
    sizes_.block_ends = JoinedChunks(ends, sizes_.block_rows);
    sizes_.block_rows = CeilDivide(ends.back(), std::ssize(sizes_.block_ends));
    const int64_t block_bytes =
        SaturatingMultiply(sizes_.block_rows, row_bytes);
    if (!options_.window_blocks &&
        block_bytes >= kDefaultWindowBlocks * kDefaultBlockBytes)
      sizes_.window_blocks = 1;
    default_lanes_ =
        LanesForChunks(SaturatingMultiply(block_bytes, sizes_.window_blocks),
                       SaturatingMultiply(ends.back(), row_bytes));
  }

  absl::Status Validate() const {
    const auto check = [](const char* name, std::optional<int64_t> value,
                          int64_t most) {
      if (!value || (*value >= 1 && *value <= most)) return absl::OkStatus();
      return InvalidArgument(name, " must be from 1 to ", most, ", got ",
                             *value);
    };
    MF_RETURN_IF_ERROR(check("lanes", options_.lanes, kMaxLanes));
    MF_RETURN_IF_ERROR(
        check("block_bytes", options_.block_bytes, int64_t{1} << 30));
    MF_RETURN_IF_ERROR(check("window_blocks", options_.window_blocks, 1024));
    return check("run_length", options_.run_length, kMaxRunLength);
  }

  Shuffling shuffling_;
  BlockShuffleOptions options_;
  BlockSizes sizes_;
  int64_t default_lanes_ = kDefaultLanes;
};

}  // namespace
}  // namespace internal

Dataset Dataset::BlockShuffle(BlockShuffleOptions options) const {
  if (!node_.ok()) return *this;
  const internal::Shuffling shuffling(
      {options.seed, options.reshuffle_each_iteration});
  return internal::ExtendIndexed(
      *this, [&](const internal::Node& input) -> internal::StagePtr {
        return std::make_shared<internal::BlockShuffleStage>(shuffling, options,
                                                             input);
      });
}

}  // namespace mirrorfeed
