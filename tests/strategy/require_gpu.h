#ifndef MIRRORFEED_TESTS_STRATEGY_REQUIRE_GPU_H_
#define MIRRORFEED_TESTS_STRATEGY_REQUIRE_GPU_H_

#include <gtest/gtest.h>

#include <cstdlib>

#include "mirrorfeed/strategy.h"

namespace mirrorfeed::test {

// For SetUp. With no GPU it skips the test, or fails it if
// MIRRORFEED_REQUIRE_GPU is set, so that a broken driver cannot look like a
// pass.
inline void RequireGpu() {
  const absl::Status status = ListGpus().status();
  if (status.ok()) return;
  if (std::getenv("MIRRORFEED_REQUIRE_GPU") != nullptr) {
    FAIL() << "MIRRORFEED_REQUIRE_GPU is set, but there is "
           << status.message();
  }
  GTEST_SKIP() << status.message();
}

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_REQUIRE_GPU_H_
