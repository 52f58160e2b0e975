// It is linked with the static library, and again with the shared one, which
// has a CUDA runtime of its own.

#include <cuda_runtime.h>

#include "mirrorfeed/strategy.h"
#include "tests/strategy/require_gpu.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

__global__ void DoNothing() {}

class LaunchError : public testing::Test {
 protected:
  void SetUp() override { RequireGpu(); }
};

TEST_F(LaunchError, IsReportedByRunOnce) {
  ASSERT_OK_AND_ASSIGN(const auto strategy,
                       MirroredStrategy::Create({.devices = {"cuda:0"}}));
  ASSERT_OK_AND_ASSIGN(Feed feed, strategy.Distribute(Range(8).Batch(8)));
  const Step step = feed.Next().value().value();
  const auto launch = [&](int threads) {
    return strategy.Run(step, [threads](Replica& replica) {
      DoNothing<<<1, threads, 0, replica.stream()>>>();
    });
  };
  EXPECT_THAT(launch(4096).ToString(),
              testing::HasSubstr("replica 0 on cuda:0"));
  EXPECT_OK(launch(32));
}

}  // namespace
}  // namespace mirrorfeed::test
