#include "bridges/src/rank_device.h"

#include <cstdlib>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "strategy/interface/create_strategy.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

class RankByNumber : public BackEndTest {
 protected:
  RankByNumber() { ClearLocalRank(); }
  ~RankByNumber() override { ClearLocalRank(); }
  void SetUp() override { Use(BackEnd::kFakeCuda); }

  static void ClearLocalRank() {
    unsetenv("LOCAL_RANK");
    unsetenv("LOCAL_WORLD_SIZE");
  }

  // Those of the second of two workers.
  std::vector<int> Gpus() const {
    const auto state = MakeMirror({.workers = 2, .worker_index = 1});
    std::vector<int> gpus;
    for (const auto& group : state->groups)
      gpus.push_back(group.device->info().ordinal);
    return gpus;
  }

  absl::Status Check(const std::vector<std::string>& devices) const {
    return internal::CheckRankHasDevice(devices, cuda_);
  }
};

TEST_F(RankByNumber, TakesItsPartOfTheHostByItsLocalRank) {
  EXPECT_EQ(std::ssize(Gpus()), FakeCuda::kDevices);
  setenv("LOCAL_RANK", "3", 1);
  EXPECT_EQ(Gpus(), std::vector{3});
  setenv("LOCAL_WORLD_SIZE", "4", 1);
  EXPECT_EQ(Gpus(), (std::vector{6, 7}));
  setenv("LOCAL_RANK", "4", 1);
  EXPECT_TRUE(Fails(internal::CreateStrategyState(
                        {.workers = 2, .worker_index = 1}, devices_),
                    absl::StatusCode::kInvalidArgument, {"LOCAL_RANK"}));
}

TEST_F(RankByNumber, IsRefusedByTheCApiUnlessSomethingPicksItsGpu) {
  constexpr auto kRefused = absl::StatusCode::kInvalidArgument;
  EXPECT_TRUE(Fails(Check({"auto"}), kRefused, {"8 GPUs", "LOCAL_RANK"}));
  EXPECT_TRUE(Fails(Check({"cuda"}), kRefused, {"options.device"}));
  EXPECT_OK(Check({"cuda:1"}));
  EXPECT_OK(Check({"host"}));
  EXPECT_OK(internal::CheckRankHasDevice({"auto"}, nullptr));
  setenv("LOCAL_RANK", "1", 1);
  EXPECT_OK(Check({"auto"}));
  EXPECT_TRUE(Fails(Check({"cuda:0", "cuda:1"}), kRefused, {"2 GPUs"}));
}

}  // namespace
}  // namespace mirrorfeed::test
