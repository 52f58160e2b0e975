// For tests whose subject is time: time limits, and what a profile blames.

#ifndef MIRRORFEED_TESTS_SUPPORT_GROWING_MARGIN_H_
#define MIRRORFEED_TESTS_SUPPORT_GROWING_MARGIN_H_

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <functional>
#include <iostream>

namespace mirrorfeed::test {

// `attempt` must pass unless the machine delays it by about `margin`. After a
// failure it runs again with a larger margin, and only a failure with a minute
// counts. So wrong code fails, and a busy machine only takes longer.
inline void WithGrowingMargin(
    std::chrono::milliseconds margin,
    const std::function<void(std::chrono::milliseconds)>& attempt) {
  using Reporter = testing::ScopedFakeTestPartResultReporter;
  constexpr std::chrono::milliseconds kLastMargin = std::chrono::minutes(1);
  for (; margin < kLastMargin; margin = std::min(8 * margin, kLastMargin)) {
    testing::TestPartResultArray failures;
    {
      const Reporter reporter(Reporter::INTERCEPT_ALL_THREADS, &failures);
      attempt(margin);
    }
    if (failures.size() == 0) return;
    std::cerr << "Trying again after a failure with a margin of "
              << margin.count() << " ms: " << failures.GetTestPartResult(0);
  }
  attempt(margin);
}

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_SUPPORT_GROWING_MARGIN_H_
