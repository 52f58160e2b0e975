// The order of one pass of a block shuffle, which stores nothing for each row.
//
// The input, rotated by a random amount, is cut into blocks. Those are
// permuted, which gives the *sequence*. That is cut into lanes. Each period of
// positions takes a run from each lane, as replicas divide a batch, so a
// worker's rows come from the same few lanes in every step. A lane goes through
// its windows of a few blocks in turn, and gives each window's rows in a random
// order.
//
// Where rows are decoded in chunks, blocks are whole chunks, and nothing is
// rotated. Each window is then permuted as a whole, also if lanes share it. Odd
// lanes go backwards, so that neighbours need such a window at the same time.

#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_BLOCK_ORDER_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_BLOCK_ORDER_H_

#include <cstdint>
#include <span>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/interface/permutation.h"
#include "kernels/interface/philox.h"
#include "runtime/interface/graph/traits.h"

namespace mirrorfeed::internal {

// Immutable. Saved states depend on every detail of it.
class BlockOrder {
 public:
  // The part of the sequence from `first` to `end`.
  struct Window {
    int64_t size() const { return end - first; }

    int64_t lane;
    int64_t first;
    int64_t end;
  };

  BlockOrder(int64_t size, const BlockSizes& sizes, int64_t pass, uint64_t key);

  // Calls `visit(window, first, part)` for each part of `positions` that takes
  // consecutive turns of one window, from its turn `first` on.
  using TurnVisitor =
      absl::FunctionRef<void(const Window&, int64_t, std::span<int64_t>)>;
  void ForEachTurns(std::span<int64_t> positions, TurnVisitor visit) const;

  // Replaces each position with that of its row in the input.
  void Apply(std::span<int64_t> positions) const;

  // It is empty after a lane's last.
  Window After(const Window& window) const {
    return WindowAt(window.lane, window.end);
  }
  // Calls `visit(first, count)` with the runs of the input that it consists of.
  void ForEachRun(const Window& window,
                  absl::FunctionRef<void(int64_t, int64_t)> visit) const;

 private:
  // A window of whole chunks, of which a lane may have only a part.
  struct ChunkWindow {
    // Of the sequence.
    int64_t first_block;
    int64_t end_block;
    int64_t first;
    int64_t end;
  };

  bool has_chunks() const { return !chunk_starts_.empty(); }
  // Turns a part of a lane from the order of its turns to that of the sequence,
  // or back.
  Window Mirrored(const Window& part) const;
  ChunkWindow ChunkWindowAt(int64_t index) const;
  void ApplyToChunks(const Window& window, int64_t first,
                     std::span<int64_t> part) const;

  // `index` is a place in the sequence.
  Window WindowAt(int64_t lane, int64_t index) const;
  // Where a block of the sequence starts in the input.
  int64_t StartOfBlock(int64_t block) const;
  // The row of the input that lies so far after `row`, going round at its end.
  int64_t Wrapped(int64_t row, int64_t distance) const {
    return distance < size_ - row ? row + distance : distance - (size_ - row);
  }

  const int64_t size_;
  const BlockSizes sizes_;
  const PhiloxStream keys_;
  // The place of position 0 in its period.
  const int64_t phase_;
  // The positions of a last, short batch, which is divided among all lanes too.
  const int64_t tail_;
  const int64_t rotation_;
  const Permutation blocks_;
  // Where each lane starts in the sequence, and the end.
  std::vector<int64_t> lane_starts_;
  // If blocks are chunks: where each of the sequence starts in that, with the
  // end; and where it starts in the input.
  std::vector<int64_t> chunk_starts_;
  std::vector<int64_t> chunk_origins_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_BLOCK_ORDER_H_
