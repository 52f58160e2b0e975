// Built-in functions that only pipeline files offer. They are there to check
// the engine against tf.data's recorded outputs. All but StatefulRandom are
// pure.

#ifndef MIRRORFEED_RUNTIME_FUNCTIONS_CONFORMANCE_H_
#define MIRRORFEED_RUNTIME_FUNCTIONS_CONFORMANCE_H_

#include <cstdint>
#include <optional>

#include "mirrorfeed/function.h"

namespace mirrorfeed::internal {

Function Identity();

// An integer scalar n to the int64s from 0 to n - 1.
Function Arange();

// Its input, or InvalidArgument if any value is not greater than `bound`.
Function AssertGreater(Number bound);

// An int64 scalar in [min, max), from one generator that runs on across epochs.
// Without a seed, one is drawn.
Function StatefulRandom(int64_t min, int64_t max, std::optional<int64_t> seed);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_FUNCTIONS_CONFORMANCE_H_
