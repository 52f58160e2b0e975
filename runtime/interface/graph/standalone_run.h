#ifndef MIRRORFEED_RUNTIME_INTERFACE_GRAPH_STANDALONE_RUN_H_
#define MIRRORFEED_RUNTIME_INTERFACE_GRAPH_STANDALONE_RUN_H_

#include <cstdint>
#include <stop_token>

#include "base/interface/stop_scope.h"
#include "runtime/interface/executor/executor.h"
#include "runtime/interface/graph/cursor.h"

namespace mirrorfeed::internal {

// What cursors need to run on the calling thread, with no feed.
class StandaloneRun {
 public:
  // `threads` and `memory_budget` may be kAuto.
  StandaloneRun(int64_t threads, int64_t memory_budget,
                const std::stop_token& stop);

  RunContext& context() { return context_; }

 private:
  StopScope stop_;
  Executor executor_;
  RunContext context_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_INTERFACE_GRAPH_STANDALONE_RUN_H_
