// What GPUs do with no feed. Each of `options.devices` does all of it, and they
// work at the same time.

#ifndef MIRRORFEED_BENCH_GPU_BASELINES_H_
#define MIRRORFEED_BENCH_GPU_BASELINES_H_

#include <memory>

#include "bench/src/contestant.h"
#include "bench/src/options.h"
#include "bench/src/workload.h"

namespace mirrorfeed::bench {

// cudaMemcpyAsync of the source in order, a batch at a time: from pinned
// memory, or within the GPU if the path is resident.
std::unique_ptr<Contestant> MakeCopy(const Workload& workload,
                                     const Options& options);

// The training kernel alone: the whole source is every step's batch.
std::unique_ptr<Contestant> MakeConstantBatch(const Workload& workload,
                                              const Options& options);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_GPU_BASELINES_H_
