// The standard distributions differ between libraries, and a run must resume
// with the same draws under any.

#ifndef MIRRORFEED_VISION_SRC_DISTRIBUTIONS_H_
#define MIRRORFEED_VISION_SRC_DISTRIBUTIONS_H_

#include <array>
#include <cstdint>

#include "mirrorfeed/function.h"

namespace mirrorfeed::internal {

double DrawUniform(Random& random, const std::array<double, 2>& range);
// Its logarithm is uniform.
double DrawLogUniform(Random& random, const std::array<double, 2>& range);
bool DrawChance(Random& random, double probability);
// From 0 to `most`, with both included.
int64_t DrawUpTo(Random& random, int64_t most);
// From Beta(alpha, alpha).
double DrawBeta(Random& random, double alpha);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_VISION_SRC_DISTRIBUTIONS_H_
