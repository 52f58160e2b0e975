#ifndef MIRRORFEED_TESTS_STRATEGY_THREAD_CLUSTER_H_
#define MIRRORFEED_TESTS_STRATEGY_THREAD_CLUSTER_H_

#include <functional>

#include "strategy/src/cluster/launch.h"

namespace mirrorfeed::test {

// A double of MPI. Calls `work` for each of so many workers, on a thread of its
// own, and waits for all. A test fails if their collectives do not match.
void RunWorkers(int count, const std::function<void(internal::Launch)>& work);

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_THREAD_CLUSTER_H_
