// The best plain C++ for each workload alone: the limit on the host.

#ifndef MIRRORFEED_BENCH_HAND_LOOP_H_
#define MIRRORFEED_BENCH_HAND_LOOP_H_

#include <cstdint>
#include <memory>

#include "bench/src/contestant.h"
#include "bench/src/workload.h"

namespace mirrorfeed::bench {

// Which stores, ring size and prefetch are fastest depends on the machine, so
// there are several variants to try. The first few copy with memcpy.
inline constexpr int kHandLoopVariants = 12;
inline constexpr int kMemcpyVariants = 2;

// One permutation that was made beforehand, or a new one for each epoch, as a
// feed has.
enum class Order : uint8_t { kReady, kComputed };

std::unique_ptr<Contestant> MakeHandLoop(const Workload& workload, int threads,
                                         int variant, Order order);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_HAND_LOOP_H_
