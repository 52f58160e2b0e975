// Costly calls run in parallel, also before a stage that needs their results.

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>

#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

// Counts how many calls are under way at once.
class CallCounter {
 public:
  void Call(std::chrono::microseconds duration) {
    const int now = ++running_;
    for (int peak = peak_;
         peak < now && !peak_.compare_exchange_weak(peak, now);) {
    }
    std::this_thread::sleep_for(duration);
    --running_;
  }

  int peak() const { return peak_; }

 private:
  std::atomic<int> running_ = 0;
  std::atomic<int> peak_ = 0;
};

// Takes 2 ms to make a list of about `bytes` bytes.
Function SlowList(CallCounter& calls, int64_t bytes) {
  return Function::OnElement(
      [&calls, bytes](const ElementView& in, const ElementWriter& out) {
        calls.Call(std::chrono::milliseconds(2));
        const int64_t length = bytes + *in["value"].data<int64_t>() % 7;
        std::fill_n(out.Resize("list", {length}).data<uint8_t>(), length, 1);
        return absl::OkStatus();
      },
      {.output = {{{"list", DType::kUInt8, {kUnknownDim}}}},
       .resizes = true,
       .pure = true});
}

// On 8 threads, until `is_done` or for many more steps than that should take.
void RunUntil(const Dataset& data, const std::function<bool()>& is_done) {
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(2, 8).Distribute(data));
  for (int step = 0; step < 1000 && !is_done(); ++step) ASSERT_OK(feed.Next());
}

Dataset FollowedBy(const std::string& stage, const Dataset& lists) {
  if (stage == "padded_batch") return lists.PaddedBatch(16);
  if (stage == "ragged_batch") return lists.RaggedBatch(16);
  if (stage == "bucket_by_length")
    return lists.BucketByLength("list", {20}, {16, 16});
  const auto is_even = [](const ElementView& in) {
    return in["list"].shape()[0] % 2 == 0;
  };
  return lists.Filter(Function::Predicate(is_even, {.pure = true}))
      .PaddedBatch(16);
}

class SlowCalls
    : public testing::TestWithParam<std::tuple<std::string, int64_t>> {};

TEST_P(SlowCalls, OverlapBeforeAStageThatNeedsTheirResults) {
  const auto& [stage, bytes] = GetParam();
  CallCounter calls;
  RunUntil(FollowedBy(stage, Range(1'000'000).Map(SlowList(calls, bytes))),
           [&] { return calls.peak() >= 7; });
  EXPECT_GE(calls.peak(), 7);
}

INSTANTIATE_TEST_SUITE_P(
    , SlowCalls,
    testing::Combine(testing::Values("filter", "padded_batch",
                                     "bucket_by_length", "ragged_batch"),
                     testing::Values(16, 200'000)),
    [](const auto& info) {
      return std::get<0>(info.param) + std::to_string(std::get<1>(info.param));
    });

TEST(ParallelCalls, AreLimitedOnlyInTheirOwnStage) {
  const auto counted = [](CallCounter& calls, int microseconds) {
    return Function::OnValue<int64_t>(
        [&calls, microseconds](int64_t value) {
          calls.Call(std::chrono::microseconds(microseconds));
          return value;
        },
        {.pure = true});
  };
  for (const int64_t limit : {1, 2}) {
    CallCounter free;
    CallCounter limited;
    int steps = 0;
    RunUntil(Range(1'000'000)
                 .Map(counted(free, 2000))
                 .Map(counted(limited, 20), {.num_parallel_calls = limit})
                 .Batch(16),
             [&] { return ++steps > 20 && free.peak() >= 7; });
    EXPECT_GE(free.peak(), 7);
    EXPECT_LE(limited.peak(), limit);
  }
}

TEST(AFinishedStep, DoesNotWaitForTheNext) {
  const Dataset data = Range(int64_t{1} << 60).Filter(fn::Less(10)).Batch(1);
  ASSERT_OK_AND_ASSIGN(
      Feed feed, HostStrategy(1, 2).Distribute(data, {.steps_per_slot = 1}));
  for (int step = 0; step < 10; ++step) ASSERT_OK(feed.Next());
}

// The filter never finds a fifth element, and only reading ahead asks for one.
TEST(ReadingAhead, GivesUpOnAnElementThatNeverComes) {
  CallCounter calls;
  const Dataset data = Range(4)
                           .Concatenate(Range(4, 5).Repeat())
                           .Filter(fn::Less(4))
                           .Map(SlowList(calls, 1))
                           .PaddedBatch(2)
                           .Take(2);
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(1, 4).Distribute(data));
  for (int epoch = 0; epoch < 2; ++epoch) {
    int64_t rows = 0;
    for (const Step& step : feed) rows += step.global_rows();
    ASSERT_OK(feed.status());
    EXPECT_EQ(rows, 4);
  }
}

TEST(ReadingAhead, LeavesTheBudgetToElementsThatAreNeeded) {
  // Small ones, and then a few that each take a twelfth of it.
  constexpr int64_t kBudget = int64_t{384} << 20;
  const Function grows = Function::OnElement(
      [](const ElementView& in, const ElementWriter& out) {
        const int64_t value = *in["value"].data<int64_t>();
        out.Resize("list", {value < 20 ? 1 : kBudget / 12});
        return absl::OkStatus();
      },
      {.output = {{{"list", DType::kUInt8, {kUnknownDim}}}},
       .resizes = true,
       .pure = true});
  ASSERT_OK_AND_ASSIGN(Feed feed,
                       HostStrategy(1, 4).Distribute(
                           Range(40).Map(grows).PaddedBatch(1),
                           {.steps_per_slot = 1, .memory_budget = kBudget}));
  int64_t rows = 0;
  for (const Step& step : feed) rows += step.global_rows();
  EXPECT_OK(feed.status());
  EXPECT_EQ(rows, 40);
}

TEST(ReadingAhead, CountsOnlyWhatIsSkippedOnTheWay) {
  const auto copy = [](bool fails) {
    return Function::OnValue<int64_t>(
        [fails](int64_t value) {
          if (fails && value % 3 == 0) throw std::runtime_error("bad");
          return value;
        },
        {.pure = true});
  };
  const Dataset data = Range(1000)
                           .Map(copy(true))
                           .IgnoreErrors()
                           .Map(copy(false))
                           .Filter(fn::Less(1000))
                           .Take(50)
                           .Batch(10);
  ASSERT_OK_AND_ASSIGN(
      Feed feed, HostStrategy(1, 8).Distribute(data, {.steps_per_slot = 1}));
  EXPECT_EQ(ReadEpoch(feed).size(), 50);
  EXPECT_EQ(feed.skipped().count, 25);
}

TEST(ReadingAhead, ShowsNoErrorOfAnElementThatIsNotNeeded) {
  const Function fails_late = Function::OnValue<int64_t>(
      [](int64_t value) {
        if (value >= 40) throw std::runtime_error("too far");
        return value;
      },
      {.pure = true});
  const Outcome outcome = RunEpoch(
      Range(100).Map(fails_late).Filter(fn::Less(1000)).Batch(4).Take(10), 8);
  EXPECT_OK(outcome.status);
  EXPECT_EQ(outcome.ids, IdsFrom(0, 40));
}

}  // namespace
}  // namespace mirrorfeed::test
