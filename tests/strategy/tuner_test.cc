#include "strategy/src/delivery/tuner.h"

#include <gtest/gtest.h>

#include <chrono>
#include <thread>

#include "mirrorfeed/mirrorfeed.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::Meter;
using internal::Tuner;

// Each in percent of the window.
internal::Counters Window(int busy, int trainer_waits, int ring_is_full) {
  using std::chrono::milliseconds;
  internal::Counters window = {.time = milliseconds(100)};
  window.meters.resize(IndexOf(Meter::kFirstStage));
  window.meters[IndexOf(Meter::kGathering)].time = milliseconds(busy);
  window.meters[IndexOf(Meter::kTrainerWaits)].time =
      milliseconds(trainer_waits);
  window.meters[IndexOf(Meter::kRingIsFull)].time = milliseconds(ring_is_full);
  return window;
}

TEST(Tuner, LeavesTheTrainerTheThreadsThatAreNotNeeded) {
  Tuner tuner({1, 16}, {4, 4});
  EXPECT_EQ(tuner.ThreadsFor(/*ready_slots=*/3), 16);
  tuner.Observe(Window(190, 0, 80));
  EXPECT_EQ(tuner.ThreadsFor(3), 3);
  EXPECT_EQ(tuner.ThreadsFor(0), 16);
  tuner.Observe(Window(190, 30, 0));
  EXPECT_EQ(tuner.ThreadsFor(3), 16);
}

TEST(Tuner, DeepensTheRingOnlyForLastingBursts) {
  Tuner tuner({2, 2}, {4, 20});
  for (int i = 0; i < 9; ++i) tuner.Observe(Window(200, 90, 0));
  tuner.Observe(Window(100, 30, 30));
  tuner.Observe(Window(10, 0, 90));
  EXPECT_EQ(tuner.slots(), 4);
  for (int i = 0; i < 6; ++i) tuner.Observe(Window(100, 30, 30));
  EXPECT_EQ(tuner.slots(), 20);
}

class Tuning : public BackEndTest {};

TEST_F(Tuning, GrowsTheRingOfASourceThatStallsAndChangesNoRow) {
  Use(BackEnd::kFakeCuda);
  const auto stall = Function::OnValue<int64_t>([](int64_t id) {
    if (id % 20 == 0)
      std::this_thread::sleep_for(std::chrono::milliseconds(90));
    return id;
  });
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(1).Distribute(
                                      Range(1'000'000).Map(stall).Batch(1),
                                      {.steps_per_slot = 1}));
  const auto hung = std::chrono::steady_clock::now() + std::chrono::minutes(5);
  for (int64_t id = 0;
       id < 100 || feed.TakeProfile().slots == feed.plan().slots; ++id) {
    ASSERT_EQ(Read(NextStep(feed), "value"), Ids{id});
    ASSERT_LT(std::chrono::steady_clock::now(), hung) << "it has not grown";
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
}

}  // namespace
}  // namespace mirrorfeed::test
