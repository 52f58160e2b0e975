// cu_seqlens and loss tokens on one worker, on every back end.

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/functions/conformance.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/strategy/token_rows.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

// Checks a replica or a slice against the rows that it says it has.
void ExpectCountsOfItsRows(const Replica& replica) {
  Ids rows = Read(replica);
  rows.resize(replica.rows());
  const Ids expected =
      CuSeqlensOfRows(rows, replica.padded_rows() - replica.rows());
  EXPECT_EQ(ReadCuSeqlens(replica), expected);
  EXPECT_EQ(replica.sequences(), std::ssize(expected) - 1);
  Ids lengths(expected.size());
  std::adjacent_difference(expected.begin(), expected.end(), lengths.begin());
  EXPECT_EQ(replica.max_seqlen(), std::ranges::max(lengths));
  EXPECT_EQ(replica.loss_tokens(), LossTokensOfRows(rows));
  EXPECT_EQ(LossTokensIn(Read(replica, "targets")), replica.loss_tokens());
}

TEST_P(StreamedFeedTest, EachReplicaHasTheCountsOfItsRows) {
  const Dataset data = TrainingRows(IdRows(401).GlobalShuffle({.seed = 1}));
  for (const Remainder remainder : {Remainder::kKeep, Remainder::kPad}) {
    Feed feed =
        MakeStrategy(3)
            .Distribute(data.Batch(8), OnPath(CountingTokens({remainder})))
            .value();
    int64_t tokens = 0;
    for (const Step& step : feed) {
      int64_t sum = 0;
      for (int replica = 0; replica < step.replicas(); ++replica) {
        ExpectCountsOfItsRows(step.replica(replica));
        sum += step.replica(replica).loss_tokens();
      }
      EXPECT_EQ(step.global_loss_tokens(), sum);
      EXPECT_EQ(step.replica(2).global_loss_tokens(), sum);
      tokens += sum;
    }
    EXPECT_OK(feed.status());
    EXPECT_EQ(tokens, LossTokensOfRows(Iota(401)));
  }
}

TEST_P(StreamedFeedTest, RowsThatPadAStepHaveNoTargets) {
  Feed feed = MakeStrategy(1)
                  .Distribute(TrainingRows(IdRows(1)).Batch(2),
                              OnPath({Remainder::kPad}))
                  .value();
  Ids expected = TargetsOfRow(0);
  expected.resize(2 * kRowLength, kNoLoss);
  EXPECT_EQ(Read(NextStep(feed), "targets"), expected);
}

TEST_P(StreamedFeedTest, MicroBatchesHaveCuSeqlensOfTheirOwn) {
  FeedOptions options = OnPath(CountingTokens({Remainder::kPad}));
  options.micro_batch_size = 3;
  Feed feed = MakeStrategy(2)
                  .Distribute(TrainingRows(IdRows(25)).Batch(16), options)
                  .value();
  for (const Step& step : feed) {
    const Replica replica = step.replica(1);
    for (int64_t first = 0; first < 12; first += 3)
      ExpectCountsOfItsRows(replica.Slice(first, 3));
    ExpectCountsOfItsRows(replica.Slice(0, 7));
    ExpectCountsOfItsRows(replica.Slice(3, 5).Slice(0, 2));
    for (const auto& [first, count] : {std::pair(1, 2), std::pair(3, 4)}) {
      EXPECT_TRUE(Fails(replica.Slice(first, count).Field("cu_seqlens"),
                        absl::StatusCode::kInvalidArgument,
                        {"micro_batch_size"}));
    }
  }
  EXPECT_OK(feed.status());
}

TEST_P(StreamedFeedTest, EachRaggedRowIsASequence) {
  FeedOptions options = OnPath({Remainder::kPad});
  options.cu_seqlens = options.loss_tokens = "value";
  options.ignore_index = 0;
  Feed feed =
      MakeStrategy(2)
          .Distribute(Range(5).Map(internal::Arange()).RaggedBatch(6), options)
          .value();
  const Step step = NextStep(feed);
  EXPECT_EQ(ReadCuSeqlens(step.replica(0)), Ids({0, 0, 1, 3}));
  EXPECT_EQ(ReadCuSeqlens(step.replica(1)), Ids({0, 3, 7, 7}));
  EXPECT_EQ(step.replica(1).max_seqlen(), 4);
  EXPECT_EQ(step.replica(1).loss_tokens(), 5);
  EXPECT_EQ(step.global_loss_tokens(), 6);
}

TEST_P(StreamedFeedTest, CuSeqlensReachTheDeviceWhereSegmentsDoNot) {
  FeedOptions options = OnPath();
  options.cu_seqlens = "segments";
  options.destinations = {{"segments", Destination::kHost}};
  Feed feed =
      MakeStrategy(2)
          .Distribute(AsPackedRows(IdRows(4)).Select({"segments"}).Batch(4),
                      options)
          .value();
  const Step step = NextStep(feed);
  EXPECT_EQ(ReadCuSeqlens(step.replica(1)), CuSeqlensOfRows({2, 3}));
  EXPECT_FALSE(step.replica(1).HostField("cu_seqlens").ok());
}

TEST_P(FeedTest, CountsFieldsThatWouldBeResidentOrCastOnTheDevice) {
  const Dataset data =
      FromTensorSlices(
          {{"id", Tensor::Own(Iota(2), {2})},
           {"segments", Tensor::Own<int32_t>({1, 2, 2, 1, 1, 0}, {2, 3})},
           {"targets", Tensor::Own<int8_t>({-100, 5, -100, 6, 7, 8}, {2, 3})}})
          .Batch(2)
          .Map(fn::Cast(DType::kInt64), {"targets"});
  Feed feed =
      MakeStrategy(1).Distribute(data, OnPath(CountingTokens())).value();
  const Step step = NextStep(feed);
  EXPECT_EQ(ReadCuSeqlens(step.replica(0)), Ids({0, 1, 3, 5, 6}));
  EXPECT_EQ(step.global_loss_tokens(), 4);
}

TEST_P(StreamedFeedTest, CountsOnlyWhatIsAskedFor) {
  const MirroredStrategy strategy = MakeStrategy(1);
  Feed feed =
      strategy.Distribute(TrainingRows(IdRows(4)).Batch(4), OnPath()).value();
  const Step step = NextStep(feed);
  EXPECT_FALSE(step.has_loss_tokens() || step.has_cu_seqlens());
  EXPECT_FALSE(step.replica(0).Field("cu_seqlens").ok());
  EXPECT_TRUE(
      Fails(strategy.Run(step, [](Replica& own) { own.global_loss_tokens(); }),
            absl::StatusCode::kFailedPrecondition, {"setting loss_tokens"}));
  EXPECT_TRUE(Fails(strategy.Run(step, [](Replica& own) { own.max_seqlen(); }),
                    absl::StatusCode::kFailedPrecondition, {"cu_seqlens"}));
}

}  // namespace
}  // namespace mirrorfeed::test
