#ifndef MIRRORFEED_BENCH_JPEG_LOOP_H_
#define MIRRORFEED_BENCH_JPEG_LOOP_H_

#include <memory>

#include "bench/src/contestant.h"
#include "bench/src/workload.h"

namespace mirrorfeed::bench {

// The limit for `images`: libjpeg-turbo decodes a random resized crop's part of
// each file, and nothing is resized, normalised or delivered.
std::unique_ptr<Contestant> MakeJpegLoop(const Workload& workload, int threads);

}  // namespace mirrorfeed::bench

#endif  // MIRRORFEED_BENCH_JPEG_LOOP_H_
