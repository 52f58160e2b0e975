#include "runtime/src/stages/block_order.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "base/interface/arithmetic.h"

namespace mirrorfeed::internal {
namespace {

// Rows that are divided among lanes. The first lanes get one more.
struct Division {
  int64_t StartOf(int64_t lane) const {
    return lane * (rows / lanes) + std::min(lane, rows % lanes);
  }
  int64_t LaneOf(int64_t row) const {
    const int64_t each = rows / lanes;
    const int64_t extra = rows % lanes;
    return row < extra * (each + 1) ? row / (each + 1) : (row - extra) / each;
  }
  // Of the first `count` rows of such divisions in turn: how many go to the
  // lanes before that one.
  int64_t CountBefore(int64_t lane, int64_t count) const {
    return count / rows * StartOf(lane) + std::min(count % rows, StartOf(lane));
  }
  int64_t CountOf(int64_t lane, int64_t count) const {
    return CountBefore(lane + 1, count) - CountBefore(lane, count);
  }

  int64_t rows;
  int64_t lanes;
};

// Later words are the keys of windows.
constexpr int64_t kRotationWord = 0;
constexpr int64_t kBlocksWord = 1;
constexpr int64_t kFirstWindowWord = 2;

}  // namespace

BlockOrder::BlockOrder(int64_t size, const BlockSizes& sizes, int64_t pass,
                       uint64_t key)
    : size_(size),
      sizes_(sizes),
      keys_{.key = key},
      phase_(sizes.spans_passes
                 ? static_cast<int64_t>(
                       static_cast<__int128>(std::max<int64_t>(pass, 0)) *
                       size % sizes.period)
                 : 0),
      tail_(sizes.spans_passes ? 0 : size % sizes.period),
      rotation_(static_cast<int64_t>(keys_.Word64(kRotationWord) % size)),
      blocks_(sizes.block_ends.empty()
                  ? std::max<int64_t>(size / sizes.block_rows, 1)
                  : std::ssize(sizes.block_ends),
              keys_.Word64(kBlocksWord)) {
  const Division period = {sizes.period, sizes.lanes};
  const Division tail = {tail_, sizes.lanes};
  for (int64_t lane = 0; lane <= sizes.lanes; ++lane) {
    lane_starts_.push_back(period.CountBefore(lane, phase_ + size - tail_) -
                           period.CountBefore(lane, phase_) +
                           tail.StartOf(lane));
  }
  const std::vector<int64_t>& ends = sizes.block_ends;
  if (!ends.empty()) chunk_starts_.push_back(0);
  for (int64_t i = 0; i < std::ssize(ends); ++i) {
    const int64_t block = blocks_(i);
    chunk_origins_.push_back(block > 0 ? ends[block - 1] : 0);
    chunk_starts_.push_back(chunk_starts_[i] + ends[block] - chunk_origins_[i]);
  }
}

void BlockOrder::ForEachTurns(std::span<int64_t> positions,
                              TurnVisitor visit) const {
  const Division period = {sizes_.period, sizes_.lanes};
  const Division tail = {tail_, sizes_.lanes};
  while (!positions.empty()) {
    const int64_t position = positions[0];
    const bool is_in_tail = position >= size_ - tail_;
    const Division& division = is_in_tail ? tail : period;
    const int64_t row = (position + phase_) % sizes_.period;
    const int64_t lane = division.LaneOf(row);
    const int64_t left_in_run = division.StartOf(lane + 1) - row;
    const int64_t index = is_in_tail
                              ? lane_starts_[lane + 1] - left_in_run
                              : lane_starts_[lane] +
                                    period.CountOf(lane, position + phase_) -
                                    period.CountOf(lane, phase_);
    const Window window = WindowAt(lane, index);
    const int64_t most =
        std::min({left_in_run, window.end - index, std::ssize(positions)});
    int64_t count = 1;
    while (count < most && positions[count] == position + count) ++count;
    visit(window, index - window.first, positions.first(count));
    positions = positions.subspan(count);
  }
}

void BlockOrder::Apply(std::span<int64_t> positions) const {
  ForEachTurns(positions, [this](const Window& window, int64_t first,
                                 std::span<int64_t> part) {
    if (has_chunks()) return ApplyToChunks(window, first, part);
    std::iota(part.begin(), part.end(), first);
    Permutation(window.size(), keys_.Word64(kFirstWindowWord + window.first))
        .Apply(part);
    // A window has few blocks, and each takes a permutation's time to find.
    struct Found {
      int64_t block = -1;
      int64_t start = 0;
    };
    std::array<Found, 4> recent;
    for (int64_t& row : part) {
      const int64_t block = (window.first + row) / sizes_.block_rows;
      Found& found = recent[block % recent.size()];
      if (found.block != block) found = {block, StartOfBlock(block)};
      row += window.first - block * sizes_.block_rows;
      row = Wrapped(found.start, row);
    }
  });
}

void BlockOrder::ForEachRun(
    const Window& window,
    absl::FunctionRef<void(int64_t, int64_t)> visit) const {
  if (has_chunks()) {
    const ChunkWindow whole = ChunkWindowAt(Mirrored(window).first);
    for (int64_t block = whole.first_block; block < whole.end_block; ++block)
      visit(chunk_origins_[block],
            chunk_starts_[block + 1] - chunk_starts_[block]);
    return;
  }
  for (int64_t index = window.first; index < window.end;) {
    const int64_t within = index % sizes_.block_rows;
    const int64_t first =
        Wrapped(StartOfBlock(index / sizes_.block_rows), within);
    const int64_t count = std::min(
        {sizes_.block_rows - within, window.end - index, size_ - first});
    visit(first, count);
    index += count;
  }
}

BlockOrder::Window BlockOrder::Mirrored(const Window& part) const {
  if (part.lane % 2 == 0) return part;
  const int64_t start = lane_starts_[part.lane];
  const int64_t end = lane_starts_[part.lane + 1];
  return {part.lane, start + (end - part.end), start + (end - part.first)};
}

BlockOrder::ChunkWindow BlockOrder::ChunkWindowAt(int64_t index) const {
  const int64_t block = std::ranges::upper_bound(chunk_starts_, index) -
                        chunk_starts_.begin() - 1;
  const int64_t first = block - block % sizes_.window_blocks;
  const int64_t end =
      std::min(first + sizes_.window_blocks, std::ssize(chunk_origins_));
  return {first, end, chunk_starts_[first], chunk_starts_[end]};
}

void BlockOrder::ApplyToChunks(const Window& window, int64_t first,
                               std::span<int64_t> part) const {
  const int64_t start = Mirrored(window).first;
  const ChunkWindow whole = ChunkWindowAt(start);
  std::iota(part.begin(), part.end(), start - whole.first + first);
  Permutation(whole.end - whole.first,
              keys_.Word64(kFirstWindowWord + whole.first))
      .Apply(part);
  const auto later = std::span(chunk_starts_)
                         .subspan(whole.first_block + 1,
                                  whole.end_block - whole.first_block - 1);
  for (int64_t& row : part) {
    const int64_t index = whole.first + row;
    const int64_t block =
        whole.first_block +
        (std::ranges::upper_bound(later, index) - later.begin());
    row = chunk_origins_[block] + (index - chunk_starts_[block]);
  }
}

// Windows keep to the grid of blocks, so a lane's first and last may be short.
BlockOrder::Window BlockOrder::WindowAt(int64_t lane, int64_t index) const {
  const int64_t end = lane_starts_[lane + 1];
  if (index >= end) return {lane, end, end};
  if (has_chunks()) {
    const ChunkWindow whole =
        ChunkWindowAt(Mirrored({lane, index, index + 1}).first);
    return Mirrored({lane, std::max(whole.first, lane_starts_[lane]),
                     std::min(whole.end, end)});
  }
  const int64_t rows =
      SaturatingMultiply(sizes_.block_rows, sizes_.window_blocks);
  const int64_t first = index - index % rows;
  return {lane, std::max(first, lane_starts_[lane]),
          std::min(SaturatingAdd(first, rows), end)};
}

// A last, short block stays last. The rotation makes it other rows each time.
int64_t BlockOrder::StartOfBlock(int64_t block) const {
  const int64_t start =
      (block < size_ / sizes_.block_rows ? blocks_(block) : block) *
      sizes_.block_rows;
  return Wrapped(start, rotation_);
}

}  // namespace mirrorfeed::internal
