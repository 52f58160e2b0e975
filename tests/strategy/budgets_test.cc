#include <algorithm>
#include <chrono>
#include <cstdint>
#include <latch>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <utility>

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mirrorfeed/mirrorfeed.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/functions/conformance.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

constexpr absl::StatusCode kExhausted = absl::StatusCode::kResourceExhausted;

// Steps of 4 MiB.
Dataset WideRows() {
  return FromTensorSlices(
             {{"id", Tensor::Iota(DType::kInt64, {8, kMiB / 4}).value()}})
      .Repeat()
      .Batch(2)
      .Prefetch(20);
}

// The size that an error says is needed.
int64_t NeededBy(const absl::Status& error) {
  const std::string text(error.message());
  return std::stoll(text.substr(text.rfind('(') + 1));
}

class Budgets : public BackEndTest {
 protected:
  void SetUp() override { Use(BackEnd::kFakeCuda); }
};

TEST_F(Budgets, ShrinkTheRingAndTellWhatOneStepNeeds) {
  const MirroredStrategy strategy = MakeStrategy(1);
  for (const auto budget :
       {&FeedOptions::memory_budget, &FeedOptions::pinned_budget,
        &FeedOptions::device_budget}) {
    FeedOptions options = {.path = Path::kStaged};
    options.*budget = kMiB;
    const absl::Status refusal =
        strategy.Distribute(WideRows(), options).status();
    ASSERT_TRUE(
        Fails(refusal, kExhausted,
              {"for one step", "_budget is 1.0 MiB, but at least 4.0 MiB"}));
    for (const auto& [bytes, slots] :
         {std::pair(NeededBy(refusal), 1), std::pair(9 * kMiB, 2),
          std::pair(40 * kMiB, 5)}) {
      options.*budget = bytes;
      ASSERT_OK_AND_ASSIGN(Feed feed, strategy.Distribute(WideRows(), options));
      EXPECT_EQ(feed.plan().slots, slots);
      for (int step = 0; step < 9; ++step)
        EXPECT_EQ(Read(NextStep(feed))[0], step % 4 * kMiB / 2);
      EXPECT_LE(std::max(fake_->pinned_bytes(), fake_->device_bytes()), bytes);
    }
    options.slots = 11;
    EXPECT_TRUE(Fails(strategy.Distribute(WideRows(), options), kExhausted,
                      {"for 11 slots"}));
  }
}

TEST_F(Budgets, LeaveTheTrainerMostOfADevice) {
  const MirroredStrategy strategy = MakeStrategy(1);
  const auto path_within = [&](int64_t budget) {
    return strategy.Explain(WideRows(), {.device_budget = budget})
        .value()
        .routes[0]
        .path;
  };
  EXPECT_EQ(path_within(kAuto), RoutePath::kResident);
  EXPECT_EQ(path_within(20 * kMiB), RoutePath::kStaged);
  EXPECT_TRUE(Fails(strategy.Explain(WideRows(), {.path = Path::kResident,
                                                  .device_budget = 18 * kMiB}),
                    kExhausted, {"device_budget"}));
  EXPECT_LE(strategy.Explain(WideRows().Prefetch(1000)).value().device_bytes,
            FakeCuda::kDeviceBytes / 2);
}

TEST_F(Budgets, HoldForStepsWhoseSizeDependsOnTheData) {
  // Each step has 2 MiB more than the last.
  const Dataset lists = Range(1, 9)
                            .Map(fn::Multiply(kMiB / 4))
                            .Map(internal::Arange())
                            .RaggedBatch(1);
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(1).Distribute(
                                      lists, {.pinned_budget = 13 * kMiB}));
  int64_t steps = 0;
  for (const Step& step : feed) {
    EXPECT_EQ(step.replica(0)["value"].byte_size(), ++steps * 2 * kMiB);
    EXPECT_LE(fake_->pinned_bytes(), 13 * kMiB);
  }
  EXPECT_EQ(steps, 6);
  EXPECT_TRUE(Fails(feed.status(), kExhausted,
                    {"pinned_budget is 13.0 MiB, but at least 14.0 MiB"}));
}

TEST_P(StreamedFeedTest,
       ACacheOrAShuffleOverTheBudgetIsAnErrorThatCannotBeIgnored) {
  const Dataset rows = Range(kMiB).Map(fn::Add(1));
  for (const auto& [data, words] :
       {std::pair(rows.Cache(),
                  "Cache(): it has outgrown the memory_budget of 4.0 MiB"),
        std::pair(rows.Shuffle(kMiB), "memory_budget is 4.0 MiB")}) {
    ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(2).Distribute(
                                        data.IgnoreErrors().Batch(1000),
                                        OnPath({.memory_budget = 4 * kMiB})));
    EXPECT_EQ(feed.plan().stage_bytes, 8 * kMiB);
    EXPECT_THAT(
        feed.plan().warnings,
        testing::Contains(testing::HasSubstr("more than the memory_budget")));
    while (feed.Next().value_or(std::nullopt)) {
    }
    EXPECT_TRUE(Fails(feed.status(), kExhausted, {words}));
  }
}

TEST_F(Budgets, ThatFitTheStagesAndOneStepAreEnough) {
  const auto runs = [this](const Dataset& data, FeedOptions options) {
    MF_ASSIGN_OR_RETURN(Feed feed,
                        MakeStrategy(1, 1).Distribute(data, options));
    while (feed.Next().value_or(std::nullopt)) {
      if (!options.start) options.start = feed.position();
    }
    MF_RETURN_IF_ERROR(feed.status());
    MF_ASSIGN_OR_RETURN(feed, MakeStrategy(1, 1).Distribute(data, options));
    return feed.Next().status();
  };
  EXPECT_OK(runs(Range(3 * kMiB).Shuffle(kMiB).Batch(65536),
                 {.memory_budget = 10 * kMiB}));
  EXPECT_OK(runs(Range(2 * kMiB).Map(fn::Add(1)).Cache().Batch(65536),
                 {.memory_budget = 24 * kMiB}));
}

TEST_P(StreamedFeedTest, NoMoreThreadsRunAFunctionThanWereAskedFor) {
  for (const int threads : {1, 3}) {
    std::mutex mutex;
    int running = 0;
    int most = 0;
    const Function note = Function::OnValue<int64_t>(
        [&](int64_t id) {
          {
            const std::lock_guard lock(mutex);
            most = std::max(most, ++running);
          }
          std::this_thread::yield();
          const std::lock_guard lock(mutex);
          --running;
          return id;
        },
        {.pure = true});
    {
      ASSERT_OK_AND_ASSIGN(
          Feed feed,
          MakeStrategy(2, threads)
              .Distribute(IdRows(3000).Map(note).Batch(100), OnPath()));
      while (feed.Next().value()) {
      }
    }
    EXPECT_LE(most, threads);
  }
}

TEST_P(StreamedFeedTest, ADeadlineNamesTheStageAndLosesNothing) {
  for (const bool is_pure : {true, false}) {
    std::latch entered(1);
    std::latch released(1);
    const Function slow = Function::OnValue<int64_t>(
        [&](int64_t id) {
          if (id == 0) {
            entered.count_down();
            released.wait();
          }
          return id;
        },
        {.name = "slow", .pure = is_pure});
    ASSERT_OK_AND_ASSIGN(
        Feed feed, MakeStrategy(2).Distribute(
                       IdRows(8).Map(slow).Shuffle(1).Batch(4), OnPath()));
    const auto soon = [] {
      return std::chrono::steady_clock::now() + std::chrono::milliseconds(5);
    };
    EXPECT_TRUE(absl::IsDeadlineExceeded(feed.Next(soon()).status()));
    entered.wait();
    EXPECT_TRUE(Fails(feed.Next(soon()), absl::StatusCode::kDeadlineExceeded,
                      {"waits on ", "stage 2, ", "(slow)"}));
    released.count_down();
    EXPECT_EQ(Read(NextStep(feed)), Iota(4));
  }
}

}  // namespace
}  // namespace mirrorfeed::test
