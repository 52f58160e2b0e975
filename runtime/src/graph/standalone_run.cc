#include "runtime/interface/graph/standalone_run.h"

#include <memory>

#include "devices/interface/machine.h"
#include "mirrorfeed/dataset.h"

namespace mirrorfeed::internal {
namespace {

std::shared_ptr<Budget> StandaloneBudget(int64_t bytes) {
  if (bytes != kAuto) return std::make_shared<Budget>("memory_budget", bytes);
  return std::make_shared<Budget>("the default memory_budget",
                                  AvailableMemory({}) / 4 * 3);
}

}  // namespace

StandaloneRun::StandaloneRun(int64_t threads, int64_t memory_budget,
                             const std::stop_token& stop)
    : stop_(stop),
      executor_(threads == kAuto ? AvailableCpus() : static_cast<int>(threads)),
      context_{.executor = &executor_,
               .memory = std::make_shared<MemoryPool>(
                   StandaloneBudget(memory_budget)),
               .stop = stop} {}

}  // namespace mirrorfeed::internal
