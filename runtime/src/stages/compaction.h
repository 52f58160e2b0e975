// Compacts rows on the workers, while the ordering thread goes on.

#ifndef MIRRORFEED_RUNTIME_STAGES_COMPACTION_H_
#define MIRRORFEED_RUNTIME_STAGES_COMPACTION_H_

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/memory_pool.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/executor/job.h"
#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// Calls Table::Compact for some tables. Destroying it drops the work that has
// not begun.
class Compaction {
 public:
  struct Piece {
    TablePtr table;
    // After Finish they are sorted, and each is there once.
    std::vector<int64_t> rows = {};
    // After Finish: a copy of each of `rows`, unless there is an error.
    Block copies = {};
    absl::Status error = absl::OkStatus();
  };

  // `pool` outlives it.
  Compaction(std::vector<Piece> pieces, MemoryPool& pool, Executor& executor);
  ~Compaction();

  std::span<const Piece> Finish();

 private:
  std::vector<Piece> pieces_;
  const std::shared_ptr<Job> job_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_STAGES_COMPACTION_H_
