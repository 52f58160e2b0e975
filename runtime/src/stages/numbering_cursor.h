// What Enumerate and the keys of a random map have in common.

#ifndef MIRRORFEED_RUNTIME_STAGES_NUMBERING_CURSOR_H_
#define MIRRORFEED_RUNTIME_STAGES_NUMBERING_CURSOR_H_

#include <array>
#include <cstdint>
#include <memory>
#include <utility>

#include "runtime/interface/graph/cursor.h"
#include "runtime/src/tables/combiner.h"

namespace mirrorfeed::internal {

// Joins element i of each pass with row i of a table of numbers.
class NumberingCursor : public ChainedCursor {
 public:
  void Open() override {
    position_ = 0;
    input().Open();
  }

  AdvanceResult Advance(int64_t count, Block* out) final {
    std::array<Block, 2> parts;
    AdvanceResult progress =
        input().Advance(count, out != nullptr ? parts.data() : nullptr);
    if (out != nullptr) {
      parts[1].Append({Numbers(), RowOrder::Run(position_, progress.count)});
      combiner_.Append(parts, *out);
    }
    position_ += progress.positions();
    return progress;
  }

 protected:
  // The parts of `combiner` are the input and the numbers.
  NumberingCursor(const Node& node, RunContext& context,
                  std::unique_ptr<Cursor> input, Combiner combiner)
      : ChainedCursor(node, context, std::move(input)),
        combiner_(std::move(combiner)) {}

  // For Track.
  int64_t* position() { return &position_; }

 private:
  // The numbers of this pass.
  virtual TablePtr Numbers() const = 0;

  Combiner combiner_;
  int64_t position_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_NUMBERING_CURSOR_H_
