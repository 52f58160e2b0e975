#ifndef MIRRORFEED_RUNTIME_STAGES_BATCHING_H_
#define MIRRORFEED_RUNTIME_STAGES_BATCHING_H_

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <ostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// What the stages that make batches of one size share.
struct Batching {
  // The properties of batches of `members`, but for a ragged dimension.
  absl::StatusOr<Properties> Infer(Properties members) const;

  StageId Id(std::string kind) const;

  // Stage::AsSaved, for a stage that `make` makes with any Batching.
  SavedStage AsSaved(const StageId& saved,
                     const std::function<StagePtr(Batching)>& make) const;

  // The batch size once the schedule has ended.
  int64_t final_size() const {
    return schedule.empty() ? size : schedule.rbegin()->second;
  }

  friend std::ostream& operator<<(std::ostream& out, const Batching& self);

  int64_t size;
  bool drop_remainder;
  // See BatchOptions.
  std::map<int64_t, int64_t> schedule = {};
};

// `input` and then `stage`, which makes batches of that size. A block shuffle
// before it is laid out for them.
Dataset AppendBatchStage(const Dataset& input, int64_t size, StagePtr stage);

class BatchingCursor : public ChainedCursor {
 public:
  BatchingCursor(const Node& node, RunContext& context,
                 const Batching& batching, std::unique_ptr<Cursor> input)
      : ChainedCursor(node, context, std::move(input)), batching_(batching) {}

  AdvanceResult Advance(int64_t count, Block* out) final;
  absl::Status Drain() final;
  void Save(State& state) const final;
  absl::Status Restore(StateReader& state) final;
  std::vector<int64_t> BlendInputCounts(int64_t unread) const final;

 protected:
  // The size of the next batch.
  int64_t batch_size() const;

 private:
  // Appends the batches of `members`, of which only the last may be short.
  virtual absl::Status Group(const Block& members, Block& out) = 0;

  // For batches of one size.
  AdvanceResult AdvanceAtCurrentSize(int64_t count, Block* out);

  const Batching& batching_;
  // Over all passes. It is kept with no schedule too, as a restore may add one.
  int64_t given_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_BATCHING_H_
