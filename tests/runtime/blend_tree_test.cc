#include "runtime/src/stages/blend_tree.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

#include "tests/runtime/random_pipeline.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::BlendTree;

// Even, skewed, or one large beside many small.
std::vector<double> RandomWeights(Dice& dice, size_t count) {
  const int64_t kind = dice.Between(0, 3);
  std::vector<double> weights = {kind == 3 ? 500.0 : 1.0};
  while (weights.size() < count) {
    weights.push_back(kind == 0   ? dice.Between(0, 9)
                      : kind == 1 ? weights.back() * 1.618
                      : kind == 2 ? std::pow(1.01, dice.Between(0, 700))
                                  : 1);
  }
  std::swap(weights[0], weights[dice.Between(0, std::ssize(weights) - 1)]);
  return weights;
}

// Takes the turns one by one. Returns the furthest that any input was from its
// share, over all the phases.
double WorstError(Dice& dice, size_t inputs, int phases) {
  std::vector<double> owed(inputs);
  double worst = 0;
  for (; phases > 0; --phases) {
    const std::vector<double> weights = RandomWeights(dice, inputs);
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    const BlendTree order(weights, owed);
    const int64_t length = dice.Pick({3, 50, 2000});
    std::vector<int64_t> counts(inputs);
    for (int64_t element = 0; element < length; ++element) {
      const auto [input, index] = order.At(element);
      EXPECT_EQ(index, counts[input]++);
      EXPECT_GT(weights[input], 0);
      --owed[input];
      for (size_t i = 0; i < inputs; ++i)
        worst = std::max(worst, std::abs(owed[i] += weights[i] / total));
    }
    EXPECT_EQ(order.Counts(length), counts);
    EXPECT_THAT(order.Owed(length),
                testing::Pointwise(testing::DoubleNear(1e-6), owed));
  }
  return worst;
}

TEST(BlendTree, KeepsEachInputNearItsShare) {
  Dice dice(1);
  for (int round = 0; round < 500; ++round)
    ASSERT_LT(WorstError(dice, dice.Pick({1, 2, 3, 5, 8, 17, 60}), 1), 1.7)
        << round;
}

// No order that cannot foresee the changes has one bound for any number of
// inputs.
TEST(BlendTree, CarriesWhatIsOwedOverChangesOfTheWeights) {
  Dice dice(2);
  for (int round = 0; round < 200; ++round) {
    ASSERT_LE(WorstError(dice, dice.Between(2, 5), 12), 2) << round;
    ASSERT_LE(WorstError(dice, 60, 12), 5) << round;
  }
}

TEST(BlendTree, FindsAFarElementAtOnce) {
  constexpr int64_t kFar = 4'000'000'000'000;
  const BlendTree order(std::vector<double>{5, 2, 1}, {0, 0, 0});
  EXPECT_THAT(order.Counts(kFar),
              testing::ElementsAre(kFar / 8 * 5, kFar / 4, kFar / 8));
  EXPECT_EQ(order.At(kFar).input, order.At(0).input);
}

}  // namespace
}  // namespace mirrorfeed::test
