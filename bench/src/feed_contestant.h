// mirrorfeed as a contestant, used as a trainer would use it.

#ifndef MIRRORFEED_BENCH_FEED_CONTESTANT_H_
#define MIRRORFEED_BENCH_FEED_CONTESTANT_H_

#include <memory>
#include <vector>

#include "bench/src/contestant.h"
#include "bench/src/options.h"
#include "bench/src/workload.h"

namespace mirrorfeed::bench {

// Whatever `options` does not name keeps the library's default.
std::unique_ptr<Contestant> MakeFeedContestant(const Workload& workload,
                                               const Options& options);

// The threads and rings that a user who tunes by hand would try.
std::vector<Options> SettingsAroundAuto(const Workload& workload,
                                        const Options& options);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_FEED_CONTESTANT_H_
