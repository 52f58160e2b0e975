// What GlobalShuffle, BlockShuffle and WeightedSample have in common.

#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_PERMUTING_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_PERMUTING_H_

#include <cstdint>
#include <memory>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/seed.h"

namespace mirrorfeed::internal {

// Takes references to a whole pass of its input, and gives them in a new order.
// Its node's cardinality says how many it gives.
class PermutingCursor : public ChainedCursor {
 public:
  void Open() final;
  AdvanceResult Advance(int64_t count, Block* out) final;
  absl::Status Drain() final { return TakeInput(); }
  void Save(State& state) const final;
  absl::Status Restore(StateReader& state) final;

 protected:
  PermutingCursor(const Node& node, RunContext& context,
                  const Shuffling& shuffling);

  // The input's elements.
  const Block& all() const { return all_; }

 private:
  // Once all() is there. Passes count from 0, and stay there unless it
  // reshuffles.
  virtual void StartPass(int64_t pass, uint64_t key) = 0;
  // An error must be fatal.
  virtual absl::Status Append(int64_t first, int64_t count, Block& out) = 0;

  absl::Status TakeInput();

  const Shuffling& shuffling_;
  const int64_t size_;
  int64_t openings_ = 0;
  int64_t delivered_ = 0;
  State before_input_;
  Block all_;
};

// The error names the stage that is in the way, and ends with `remedy`.
absl::Status CheckRandomAccess(const Node& input, std::string_view remedy);

// The properties of `input` once it is permuted. It must have random access.
absl::StatusOr<Properties> InferPermuted(const Node& input,
                                         const Shuffling& shuffling);

// `input` with an index in place of each stream, and then the stage that `make`
// gives for that.
Dataset ExtendIndexed(const Dataset& input,
                      absl::FunctionRef<StagePtr(const Node&)> make);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_PERMUTING_H_
