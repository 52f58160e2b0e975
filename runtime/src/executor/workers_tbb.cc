#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "runtime/src/executor/workers.h"

namespace mirrorfeed::internal {

struct Workers::Pool {
  std::optional<tbb::global_control> raised_limit;
  tbb::task_arena arena;
};

Workers::Workers(int wanted) : pool_(std::make_unique<Pool>()) {
  // oneTBB's limit counts one thread that is not a worker. The lowest of all
  // requests holds, so this cannot override the host program.
  constexpr auto kLimit = tbb::global_control::max_allowed_parallelism;
  if (wanted + 1 > tbb::info::default_concurrency()) {
    pool_->raised_limit.emplace(kLimit, wanted + 1);
  }
  // An arena that asks for more makes oneTBB print a warning.
  count_ = std::min(
      wanted, static_cast<int>(tbb::global_control::active_value(kLimit)) - 1);
  if (count_ > 0) pool_->arena.initialize(count_, /*reserved_for_masters=*/0);
}

Workers::~Workers() = default;

void Workers::Enqueue(std::function<void()> work) {
  pool_->arena.enqueue(std::move(work));
}

}  // namespace mirrorfeed::internal
