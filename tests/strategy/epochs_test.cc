// Epochs, going back and forth among them, and the ways in which a feed ends.

#include <chrono>
#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "tests/strategy/feed_fixture.h"

namespace mirrorfeed::test {
namespace {

using enum absl::StatusCode;

Dataset Shuffled(int64_t rows, int64_t batch) {
  return IdRows(rows).Shuffle(rows, {.seed = 7}).Batch(batch);
}

class NeverYields final : public Generator {
 public:
  absl::StatusOr<bool> Next(const ElementWriter& /*out*/,
                            const std::stop_token& stop) override {
    while (!stop.stop_requested()) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    return false;
  }
};

TEST_P(FeedTest, NextMarksTheEndOfEachEpoch) {
  ASSERT_OK_AND_ASSIGN(
      Feed feed, MakeStrategy(2).Distribute(IdRows(5).Batch(3), OnPath()));
  for (int64_t epoch = 0; epoch < 3; ++epoch) {
    EXPECT_EQ(feed.epoch(), epoch);
    for (int64_t index = 0; index < 2; ++index) {
      const Step step = NextStep(feed);
      EXPECT_EQ(step.epoch(), epoch);
      EXPECT_EQ(step.index(), index);
      EXPECT_EQ(Read(step), Iota(3 - index, 3 * index));
    }
    EXPECT_EQ(feed.Next().value(), std::nullopt);
  }
}

TEST_P(FeedTest, AnEmptyDatasetHasEmptyEpochs) {
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(2).Distribute(
                                      IdRows(5).Take(0).Batch(3), OnPath()));
  EXPECT_EQ(feed.Next().value(), std::nullopt);
  EXPECT_EQ(feed.Next().value(), std::nullopt);
  EXPECT_EQ(feed.epoch(), 2);
}

TEST_P(StreamedFeedTest, ResetToTheEpochThatComesNextRunsNothingTwice) {
  const Function count_calls = Function::OnValue<int64_t>(
      [calls = int64_t{0}](int64_t) mutable { return calls++; });
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(2).Distribute(
                                      IdRows(99).Map(count_calls).Batch(2),
                                      OnPath({.steps_per_epoch = 1})));
  for (int64_t epoch = 0; epoch < 4; ++epoch) {
    ASSERT_OK(feed.Reset(epoch));
    EXPECT_EQ(Read(NextStep(feed)), Iota(2, 2 * epoch));
  }
}

TEST_P(FeedTest, AsManyStepsCanBeHeldAsArePrefetched) {
  ASSERT_OK_AND_ASSIGN(
      Feed feed,
      MakeStrategy(2).Distribute(IdRows(99).Batch(2).Prefetch(20), OnPath()));
  std::vector<Step> held;
  while (held.size() < 21) held.push_back(NextStep(feed));
  EXPECT_EQ(Read(held[0]), Iota(2));
}

TEST_P(FeedTest, HostReplicasCanBeReadWithoutTheirStreams) {
  if (back_end() != BackEnd::kHost) GTEST_SKIP() << "only for the host";
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(1).Distribute(
                                      IdRows(100'000).Batch(1000), OnPath()));
  for (const Step& step : feed) {
    ASSERT_EQ(step.replica(0)["id"].values<int64_t>().back(),
              step.index() * 1000 + 999);
  }
}

TEST_P(FeedTest, DropIsRefusedOnceTheRowsAreNotTheBatchs) {
  for (const Dataset& data : {IdRows(8).Batch(2).Batch(4).Unbatch(),
                              IdRows(8).Batch(4).Map(fn::Reshape({2, -1}))}) {
    EXPECT_TRUE(
        Fails(MakeStrategy(2).Distribute(data, {.remainder = Remainder::kDrop}),
              kInvalidArgument, {"changes the number of rows"}));
  }
}

TEST_P(FeedTest, StepsPerEpochRunsOnThroughTheData) {
  Trainer trainer = MakeTrainer(2);
  ASSERT_OK_AND_ASSIGN(
      Feed feed, trainer.strategy().Distribute(IdRows(6).Batch(2),
                                               OnPath({.steps_per_epoch = 2})));
  EXPECT_EQ(ValuesOf(trainer.Epoch(feed).value()), Ids({0, 1, 2, 3}));
  EXPECT_EQ(ValuesOf(trainer.Epoch(feed).value()), Ids({4, 5, 0, 1}));
  ASSERT_OK(feed.Reset(5));
  EXPECT_EQ(ValuesOf(trainer.Epoch(feed).value()), Ids({2, 3, 4, 5}));
}

TEST_P(FeedTest, ResetGivesAnyEpochAgainAndKeepsHeldSteps) {
  Trainer trainer = MakeTrainer(3);
  ASSERT_OK_AND_ASSIGN(
      Feed feed, trainer.strategy().Distribute(Shuffled(100, 8), OnPath()));
  std::vector<Ids> epochs(3);
  for (Ids& epoch : epochs) epoch = ValuesOf(trainer.Epoch(feed).value());
  ASSERT_NE(epochs[0], epochs[1]);

  const Step held = NextStep(feed);
  const Ids rows = Read(held);
  for (const int epoch : {2, 0, 1, 1}) {
    ASSERT_OK(feed.Reset(epoch));
    EXPECT_EQ(ValuesOf(trainer.Epoch(feed).value()), epochs[epoch]);
  }
  EXPECT_EQ(Read(held), rows);
  EXPECT_TRUE(Fails(feed.Reset(-1), kInvalidArgument, {"negative"}));
}

TEST_P(FeedTest, APositionHoldsOnAnotherReplicaCount) {
  const Dataset data = Shuffled(100, 8).Prefetch(4);
  ASSERT_OK_AND_ASSIGN(Feed first, MakeStrategy(8).Distribute(data, OnPath()));
  ASSERT_OK_AND_ASSIGN(Feed second, MakeStrategy(3).Distribute(data, OnPath()));
  for (int i = 0; i < 7; ++i) NextStep(first);
  ASSERT_OK(second.Seek(NextStep(first).position()));
  const Step step = NextStep(second);
  EXPECT_EQ(step.index(), 8);
  EXPECT_EQ(Read(step), Read(NextStep(first)));

  ASSERT_OK_AND_ASSIGN(Feed other,
                       MakeStrategy(3).Distribute(Shuffled(100, 9), OnPath()));
  EXPECT_TRUE(Fails(other.Seek(step.position()), kInvalidArgument,
                    {"stage 3 is Batch(9) here"}));
}

TEST_P(FeedTest, TrainingAndValidationFeedsShareAStrategy) {
  Trainer trainer = MakeTrainer(3);
  const MirroredStrategy& strategy = trainer.strategy();
  ASSERT_OK_AND_ASSIGN(Feed training,
                       strategy.Distribute(IdRows(40).Batch(10), OnPath()));
  ASSERT_OK_AND_ASSIGN(Feed validation,
                       strategy.Distribute(IdRows(7).Batch(4), OnPath()));
  for (const Step& step : training) {
    EXPECT_EQ(ValuesOf(trainer.Epoch(validation).value()), Iota(7));
    EXPECT_EQ(Read(step), Iota(10, 10 * step.index()));
  }
  EXPECT_EQ(training.epoch(), 1);
  EXPECT_EQ(validation.epoch(), 4);
}

TEST_P(StreamedFeedTest, TheGoodStepsComeBeforeAnErrorThatStays) {
  Trainer trainer = MakeTrainer(3);
  const Function fails_at_50 = Function::OnValue<int64_t>(
      [](int64_t id) {
        return id != 50 ? id : throw std::runtime_error("no label");
      },
      {.pure = true});
  ASSERT_OK_AND_ASSIGN(Feed feed,
                       trainer.strategy().Distribute(
                           IdRows(99).Map(fails_at_50).Batch(4), OnPath()));
  EXPECT_FALSE(trainer.TakeEpoch(feed).ok());
  EXPECT_EQ(ValuesOf(trainer.Finish().value()), Iota(48));
  EXPECT_THAT(std::string(feed.Next().status().message()),
              testing::ContainsRegex("step 12: stage 2.*no label"));
}

TEST_P(StreamedFeedTest, CancelWakesATrainerThatWaits) {
  const Dataset data = FromGenerator({{"id", DType::kInt64}}, [] {
                         return std::make_unique<NeverYields>();
                       }).Prefetch(2);
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(2).Distribute(
                                      data.Batch(2).Prefetch(2), OnPath()));
  const std::jthread canceller([&] {
    // Most often Next is waiting by then. The outcome is the same if not.
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
    feed.Cancel();
  });
  EXPECT_TRUE(Fails(feed.Next(), kCancelled));
  EXPECT_TRUE(Fails(feed.Reset(0), kCancelled));
}

TEST_P(FeedTest, AFeedMayEndOnAnotherThreadThanMadeIt) {
  ASSERT_OK_AND_ASSIGN(
      Feed feed,
      MakeStrategy(2, /*threads=*/1).Distribute(IdRows(9).Batch(4), OnPath()));
  std::jthread([feed = std::move(feed)]() mutable {
    Feed mine = std::move(feed);
    EXPECT_EQ(Read(NextStep(mine)), Iota(4));
  }).join();
}

}  // namespace
}  // namespace mirrorfeed::test
