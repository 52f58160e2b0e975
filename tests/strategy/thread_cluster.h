#ifndef MIRRORFEED_TESTS_STRATEGY_THREAD_CLUSTER_H_
#define MIRRORFEED_TESTS_STRATEGY_THREAD_CLUSTER_H_

#include <functional>
#include <utility>

#include "strategy/interface/cluster/launch.h"

namespace mirrorfeed::test {

// A double of MPI. Calls `work` for each of so many workers, on a thread of its
// own, and waits for all. A test fails if their collectives do not match.
void RunWorkers(int count, const std::function<void(internal::Launch)>& work);

// Lets a worker make several strategies, as MPI's world does.
class ThreadWorld {
 public:
  explicit ThreadWorld(internal::Launch launch) : launch_(std::move(launch)) {}

  // All workers call it together.
  absl::StatusOr<internal::Launch> Join() const;

 private:
  internal::Launch launch_;
};

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_THREAD_CLUSTER_H_
