#include "vision/src/distributions.h"

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace mirrorfeed::internal {
namespace {

// It is never the logarithm of 0.
double DrawLogOfUniform(Random& random) {
  return std::log(1 - DrawUniform(random, {0, 1}));
}

double DrawNormal(Random& random) {
  const double radius = std::sqrt(-2 * DrawLogOfUniform(random));
  return radius * std::cos(DrawUniform(random, {0, 2 * std::numbers::pi}));
}

// By Marsaglia and Tsang's method, for shape + 1, and then scaled down. It is a
// logarithm, since a draw for a small shape would round to 0.
double DrawLogOfGamma(Random& random, double shape) {
  const double d = shape + 2.0 / 3;
  for (;;) {
    const double normal = DrawNormal(random);
    const double root = 1 + normal / std::sqrt(9 * d);
    if (root <= 0) continue;
    const double cube = root * root * root;
    if (DrawLogOfUniform(random) <
        normal * normal / 2 + d * (1 - cube + std::log(cube)))
      return std::log(d * cube) + DrawLogOfUniform(random) / shape;
  }
}

}  // namespace

double DrawUniform(Random& random, const std::array<double, 2>& range) {
  return range[0] + (range[1] - range[0]) *
                        (static_cast<double>(random() >> 11) * 0x1p-53);
}

double DrawLogUniform(Random& random, const std::array<double, 2>& range) {
  return std::exp(
      DrawUniform(random, {std::log(range[0]), std::log(range[1])}));
}

bool DrawChance(Random& random, double probability) {
  return DrawUniform(random, {0, 1}) < probability;
}

int64_t DrawUpTo(Random& random, int64_t most) {
  return static_cast<int64_t>(random() % (most + 1));
}

double DrawBeta(Random& random, double alpha) {
  const double first = DrawLogOfGamma(random, alpha);
  return 1 / (1 + std::exp(DrawLogOfGamma(random, alpha) - first));
}

}  // namespace mirrorfeed::internal
