// What a feed takes from the process, and that it gives it all back.

#include <malloc.h>

#include <filesystem>
#include <iterator>
#include <stdexcept>

#include "tests/strategy/feed_fixture.h"

namespace mirrorfeed::test {
namespace {

int64_t EntriesOf(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

struct Usage {
  int64_t threads = EntriesOf("/proc/self/task");
  int64_t descriptors = EntriesOf("/proc/self/fd");
  int64_t heap = static_cast<int64_t>(mallinfo2().uordblks);
};

// oneTBB and CUDA start a thread or two when they please.
void ExpectNoGrowthSince(const Usage& before) {
  const Usage now;
  EXPECT_LE(now.threads, before.threads + 3);
  EXPECT_LE(now.descriptors, before.descriptors + 3);
  EXPECT_LE(now.heap, before.heap + kMiB / 4);
}

TEST_P(FeedTest, AThousandFeedsAbandonedByAnExceptionLeaveNothing) {
  const MirroredStrategy strategy = MakeStrategy(2);
  const Dataset data = IdRows(999).Shuffle(99, {.seed = 1}).Batch(8).Repeat();
  const auto train = [&] {
    Feed feed =
        strategy.Distribute(data, OnPath({.slots = 2, .steps_per_slot = 2}))
            .value();
    const Step step = NextStep(feed);
    throw std::runtime_error("the trainer gives up");
  };
  for (int i = 0; i < 20; ++i) EXPECT_THROW(train(), std::runtime_error);
  const Usage before;
  for (int i = 0; i < 1000; ++i) EXPECT_THROW(train(), std::runtime_error);
  ExpectNoGrowthSince(before);
}

TEST_P(FeedTest, AHundredEpochsTakeNoMoreThanOne) {
  Trainer trainer = MakeTrainer(3);
  ASSERT_OK_AND_ASSIGN(
      Feed feed,
      trainer.strategy().Distribute(
          IdRows(2000).Shuffle(500, {.seed = 1}).Batch(200), OnPath()));
  for (int epoch = 0; epoch < 10; ++epoch) ASSERT_OK(trainer.Epoch(feed));
  const Usage before;
  for (int epoch = 0; epoch < 100; ++epoch) {
    ASSERT_EQ(ValuesOf(trainer.Epoch(feed).value()).size(), 2000);
  }
  ExpectNoGrowthSince(before);
}

TEST_P(StreamedFeedTest, AStepTooLargeForMemoryIsRefusedWithItsSize) {
  EXPECT_TRUE(
      Fails(MakeStrategy(1).Distribute(
                Range(int64_t{1} << 50).Batch(int64_t{1} << 47), OnPath()),
            absl::StatusCode::kResourceExhausted,
            {"for one step", "_budget is", "PiB"}));
}

}  // namespace
}  // namespace mirrorfeed::test
