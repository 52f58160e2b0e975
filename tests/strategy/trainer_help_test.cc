#include "strategy/src/delivery/trainer_help.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <pthread.h>

#include <atomic>
#include <cfenv>
#include <chrono>
#include <csignal>
#include <memory>
#include <thread>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "strategy/src/delivery/ready_queue.h"
#include "tests/strategy/feed_fixture.h"

namespace mirrorfeed::test {
namespace {

using internal::Clock;

class WaitingTrainer : public testing::Test {
 protected:
  // Whether it would help after many slots with those microseconds each.
  bool HelpsAfter(int away, int waiting,
                  Clock::time_point deadline = Clock::time_point::max()) {
    for (int slot = 0; slot < 200; ++slot) {
      help_.Arrive(now_ += std::chrono::microseconds(away), deadline);
      help_.Leave(now_ += std::chrono::microseconds(waiting));
    }
    return help_.is_available();
  }

  internal::PhysicalPlan plan_;
  internal::TrainerHelp help_{plan_};
  Clock::time_point now_ = Clock::now();
};

TEST_F(WaitingTrainer, HelpsOnlyWhileItMostlyWaitsOrIsSoonBack) {
  EXPECT_FALSE(help_.is_available());
  EXPECT_TRUE(HelpsAfter(/*away=*/10, /*waiting=*/90));
  EXPECT_FALSE(HelpsAfter(/*away=*/90, /*waiting=*/10));
  EXPECT_TRUE(HelpsAfter(/*away=*/20, /*waiting=*/10));
  EXPECT_FALSE(HelpsAfter(/*away=*/2000, /*waiting=*/1000));
  EXPECT_TRUE(HelpsAfter(/*away=*/10, /*waiting=*/90, /*deadline=*/now_));
}

TEST_F(WaitingTrainer, ReadsNoFileIfItHasADeadlineOrBlocksBusErrors) {
  ASSERT_OK(plan_.files->CheckOpened("a", {}));
  EXPECT_TRUE(HelpsAfter(/*away=*/10, /*waiting=*/90));
  EXPECT_FALSE(HelpsAfter(/*away=*/10, /*waiting=*/90, /*deadline=*/now_));
  std::jthread([this] {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    EXPECT_FALSE(HelpsAfter(/*away=*/10, /*waiting=*/90));
  }).join();
}

TEST_F(WaitingTrainer, RunsTheOldestTasksAndStopsOnceItsSlotIsReady) {
  Ids ran;
  for (const int64_t first : {0, 10}) {
    help_.Offer(std::make_shared<internal::Job>(
        3, [&ran, first](int64_t task) { ran.push_back(first + task); }));
  }
  help_.RunUntil([&] { return ran.size() == 4; });
  EXPECT_THAT(ran, testing::ElementsAre(0, 1, 2, 10));
  EXPECT_TRUE(help_.has_tasks());
  help_.RunUntil([] { return false; });
  EXPECT_EQ(ran.size(), 6);
  EXPECT_FALSE(help_.has_tasks());
}

TEST(ReadyQueue, KeepsTheOrderWhilePushesAndPopsOverlap) {
  std::vector<std::unique_ptr<internal::Slot>> slots(2000);
  for (auto& slot : slots)
    slot = std::make_unique<internal::Slot>(*internal::MemoryPool::Unlimited());
  internal::ReadyQueue queue;
  const std::jthread pusher([&] {
    for (const auto& slot : slots) queue.Push(*slot);
  });
  for (const auto& slot : slots) {
    while (queue.empty()) std::this_thread::yield();
    ASSERT_EQ(&queue.Pop(), slot.get());
  }
  EXPECT_TRUE(queue.empty());
}

class StarvedTrainer : public BackEndTest {
 protected:
  void SetUp() override { Use(BackEnd::kHost); }
};

TEST_F(StarvedTrainer, NeverRunsAUsersFunction) {
  std::atomic<bool> ran_here = false;
  const auto note_thread = [&,
                            trainer = std::this_thread::get_id()](int64_t x) {
    if (std::this_thread::get_id() == trainer) ran_here = true;
    return x;
  };
  const Dataset data =
      Range(1 << 23)
          .Map(Function::OnValue<int64_t>(note_thread, {.pure = true}))
          .Batch(1 << 17);
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(1).Distribute(data));
  int64_t rows = 0;
  for (const Step& step : feed) rows += step.global_rows();
  EXPECT_EQ(rows, 1 << 23);
  EXPECT_FALSE(ran_here);
}

TEST_F(StarvedTrainer, GetsTheSameRowsWhateverItsRoundingMode) {
  constexpr int64_t kTie = (1 << 24) + 1;
  const Dataset data = Range(kTie, kTie + (1 << 24), /*step=*/4)
                           .Map(fn::Cast(DType::kFloat32))
                           .Batch(1 << 18);
  std::fesetround(FE_UPWARD);
  const absl::Cleanup restore = [] { std::fesetround(FE_TONEAREST); };
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(1).Distribute(data));
  int64_t rounded_down = 0;
  for (const Step& step : feed) {
    for (const float value : step.replica(0)["value"].values<float>())
      rounded_down += static_cast<int64_t>(value) % 4 == 0 ? 1 : 0;
  }
  EXPECT_EQ(rounded_down, 1 << 22);
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
}

}  // namespace
}  // namespace mirrorfeed::test
