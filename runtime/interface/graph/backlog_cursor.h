#ifndef MIRRORFEED_RUNTIME_GRAPH_BACKLOG_CURSOR_H_
#define MIRRORFEED_RUNTIME_GRAPH_BACKLOG_CURSOR_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// For a stage that may have taken more from its input than it has handed on.
// Its saved state holds no data: it records where the input was before the
// backlog was taken, and a restore takes it again.
class BacklogCursor : public ChainedCursor {
 public:
  using ChainedCursor::ChainedCursor;

  void Open() final;
  AdvanceResult Advance(int64_t count, Block* out) final;
  void Save(State& state) const override;
  absl::Status Restore(StateReader& state) override;

 private:
  // How many inputs `count` outputs surely need; 0 if none can give any.
  virtual int64_t InputsFor(int64_t count) = 0;

  // Makes the backlog from those inputs: one entry for each output.
  virtual absl::StatusOr<Block> Prepare(const Block& inputs) = 0;

  // Hands on entries of the backlog. An error uses up the entry that it names.
  virtual AdvanceResult Serve(const Segment& entries, Block* out) = 0;

  absl::Status Refill(int64_t inputs);
  void Forget();

  State snapshot_;
  int64_t inputs_asked_ = 0;
  Block backlog_;
  int64_t served_ = 0;
  absl::Status error_after_backlog_;
  bool input_ended_ = false;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_GRAPH_BACKLOG_CURSOR_H_
