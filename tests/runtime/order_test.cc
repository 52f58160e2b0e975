// Which elements a feed delivers, and in what order: known answers, and sizes
// that the random pipelines do not reach.

#include <algorithm>
#include <iterator>
#include <set>
#include <vector>

#include "runtime/interface/functions/conformance.h"
#include "tests/runtime/model.h"
#include "tests/runtime/values.h"
#include "tests/support/sorted.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using testing::ElementsAre;

std::vector<Ids> Epochs(const Dataset& batches, int count,
                        int64_t threads = 2) {
  Feed feed = HostStrategy(2, threads).Distribute(batches).value();
  std::vector<Ids> epochs;
  for (; count > 0; --count) {
    epochs.push_back(ReadEpoch(feed));
    EXPECT_OK(feed.status());
  }
  return epochs;
}

TEST(Shuffle, GivesTheOrderOfTfData) {
  EXPECT_THAT(Epochs(Range(10).Shuffle(10, {.seed = 7}).Batch(4), 2),
              ElementsAre(Ids{2, 8, 6, 5, 9, 1, 0, 3, 7, 4},
                          Ids{9, 1, 3, 0, 6, 4, 7, 8, 2, 5}));
  EXPECT_THAT(Epochs(Range(10).Shuffle(3, {7, false}).Batch(4), 2),
              testing::Each(Ids{0, 2, 3, 4, 5, 7, 6, 1, 8, 9}));
}

TEST(Shuffle, MatchesTheModelWhereItDrawsManyAtATime) {
  constexpr int64_t kRows = 5000;
  std::vector<model::Element> rows;
  for (int64_t row = 0; row < kRows; ++row) {
    rows.push_back({{{.values = {static_cast<double>(row)}}}});
  }
  for (const int64_t buffer : {1, 100, 1023, 1024, 1025, 4999, 5000}) {
    const auto naive =
        model::Shuffle(model::Source(rows, 2 * kRows), buffer, {.seed = 3});
    naive->Open();
    Ids expected;
    while (const auto row = naive->Next()) {
      expected.push_back(static_cast<int64_t>(row->fields[0].values[0]));
    }
    const Dataset data = Range(kRows).Shuffle(buffer, {.seed = 3}).Batch(2100);
    EXPECT_TRUE(RunEpoch(data).ids == expected) << "buffer " << buffer;
  }
}

TEST(Shuffle, NeedsNoMoreMemoryThanItsInput) {
  const Dataset rows = Range(10);
  // After Unbatch, the length is not known beforehand.
  for (const Dataset& input : {rows, rows.Batch(3).Unbatch()}) {
    EXPECT_EQ(RunEpoch(input.Shuffle(INT64_MAX, {.seed = 7})).ids,
              RunEpoch(rows.Shuffle(10, {.seed = 7})).ids);
  }
  EXPECT_TRUE(Fails(RunEpoch(rows.Repeat().Shuffle(int64_t{1} << 57)).status,
                    absl::StatusCode::kResourceExhausted,
                    {"stage 3, Shuffle", "memory_budget", "1.0 EiB"}));
}

TEST(Shuffle, KeepsAllBitsOfARowsNumber) {
  constexpr int64_t kFirst = (int64_t{1} << 50) - 20;
  const Dataset data = Range(kFirst + 40).Skip(kFirst).Shuffle(16);
  EXPECT_EQ(Sorted(RunEpoch(data).ids), IdsFrom(kFirst, 40));
}

TEST(EitherShuffle, GivesEachEpochItsOwnOrderAndTheSameOnesAgain) {
  const Dataset rows = Range(100);
  for (const Dataset& data :
       {rows.Shuffle(100, {.seed = 1}).Batch(8),
        rows.GlobalShuffle({.seed = 1}).Batch(8), rows.Shuffle(100).Batch(8),
        rows.GlobalShuffle().Batch(8)}) {
    const std::vector<Ids> epochs = Epochs(data, 3);
    EXPECT_EQ(std::set(epochs.begin(), epochs.end()).size(), 3);
    for (const Ids& ids : epochs) EXPECT_EQ(Sorted(ids), IdsFrom(0, 100));
    EXPECT_EQ(Epochs(data, 3), epochs);
  }
}

TEST(EitherShuffle, SharesNoOrderBetweenNeighbouringOrDrawnSeeds) {
  std::set<Ids> orders;
  for (const ShuffleOptions& options :
       std::vector<ShuffleOptions>{{1}, {2}, {3}, {}, {}}) {
    for (const Dataset& data :
         {Range(50).Shuffle(50, options), Range(50).GlobalShuffle(options)}) {
      for (const Ids& ids : Epochs(data.Batch(8), 3)) orders.insert(ids);
    }
  }
  EXPECT_EQ(orders.size(), 5 * 2 * 3);
}

// Each would take days, or terabytes, if it touched the rows that it leaves
// out.
TEST(HugeDataset, CostsOnlyTheRowsThatAreDelivered) {
  constexpr int64_t kMany = int64_t{1} << 50;
  const Dataset rows = Range(kMany).Map(fn::Add(1));
  EXPECT_THAT(RunEpoch(rows.Skip(kMany - 2)).ids,
              ElementsAre(kMany - 1, kMany));
  EXPECT_THAT(RunEpoch(rows.Shard(kMany / 2, 3)).ids,
              ElementsAre(4, kMany / 2 + 4));
  EXPECT_THAT(RunEpoch(rows.Batch(2).Skip(kMany / 2 - 1)).ids,
              ElementsAre(kMany - 1, kMany));
  EXPECT_THAT(RunEpoch(Range(3).Repeat().Skip(3 * kMany + 1).Take(3)).ids,
              ElementsAre(1, 2, 0));
  const Ids some = RunEpoch(rows.GlobalShuffle({.seed = 1}).Take(99)).ids;
  EXPECT_EQ(std::set(some.begin(), some.end()).size(), 99);
  EXPECT_THAT(some, testing::Contains(testing::Gt(kMany / 2)));
}

TEST(Range, ReachesBothEndsOfInt64) {
  EXPECT_THAT(RunEpoch(Range(INT64_MIN, INT64_MAX, INT64_MAX)).ids,
              ElementsAre(INT64_MIN, -1, INT64_MAX - 1));
}

TEST(Coverage, ALastRowAmongEightReplicasHasTheGlobalCountOne) {
  const Dataset data = Range(65).Batch(64).Skip(1);
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(8, 2).Distribute(data));
  const Step step = feed.Next().value().value();
  for (int replica = 0; replica < 8; ++replica) {
    EXPECT_EQ(step.replica(replica).global_rows(), 1);
    EXPECT_EQ(step.replica(replica).rows(), replica == 0 ? 1 : 0);
  }
  EXPECT_THAT(step.replica(0)["value"].values<int64_t>(), ElementsAre(64));
}

TEST(Coverage, PaddingNeitherAddsNorLosesARow) {
  for (const int replicas : {1, 2, 8}) {
    ASSERT_OK_AND_ASSIGN(
        Feed feed,
        HostStrategy(replicas, 2)
            .Distribute(Range(21).Batch(16), {.remainder = Remainder::kPad}));
    Ids valid;
    for (const Step& step : feed) {
      for (int index = 0; index < replicas; ++index) {
        const Replica replica = step.replica(index);
        const auto values = replica["value"].values<int64_t>();
        ASSERT_EQ(values.size(), 16 / replicas);
        std::copy_n(values.begin(), replica.rows(), std::back_inserter(valid));
      }
    }
    EXPECT_EQ(valid, IdsFrom(0, 21));
  }
}

TEST(Coverage, RandomDrawsNeverRepeatAndIgnoreTheThreadCount) {
  const Dataset data =
      Range(1000)
          .Map(internal::StatefulRandom(INT64_MIN, INT64_MAX, 5))
          .Batch(64);
  const std::vector<Ids> epochs = Epochs(data, 2, 8);
  std::set<int64_t> draws;
  for (const Ids& ids : epochs) draws.insert(ids.begin(), ids.end());
  EXPECT_EQ(draws.size(), 2000);
  EXPECT_EQ(Epochs(data, 2, 1), epochs);
}

// Steps of megabytes are cut into many tasks, and each task into tiles.
TEST(Coverage, LargeStepsHoldWholeRowsAtAnyThreadCount) {
  constexpr int64_t kRows = 30'011;
  constexpr int64_t kWidth = 7;
  const Tensor rows = Tensor::Iota(DType::kInt32, {kRows, kWidth}).value();
  const auto mix = [](const Dataset& data) {
    // The shuffle's window holds rows of the tables from before and after the
    // short batch.
    return data.GlobalShuffle({.seed = 1})
        .Batch(1000)
        .Map(fn::Cast(DType::kInt64))
        .Unbatch()
        .Shuffle(20'000, {.seed = 2})
        .Batch(12'345);
  };
  Ids expected;
  for (const int64_t row : RunEpoch(mix(Range(kRows))).ids) {
    std::ranges::copy(IdsFrom(row * kWidth, kWidth),
                      std::back_inserter(expected));
  }
  ASSERT_TRUE(Sorted(expected) == IdsFrom(0, kRows * kWidth));
  for (const int64_t threads : {1, 3, 8}) {
    const Dataset data = mix(FromTensorSlices({{"value", rows}}));
    EXPECT_TRUE(Epochs(data, 1, threads)[0] == expected) << threads;
  }
}

TEST(Coverage, NanAndNegativeZeroArriveBitForBit) {
  const Ids bits = {INT64_MIN, 0x7FF0000000000001, -1, 0};
  const Tensor complex = Tensor::Wrap(DType::kComplex128, {2},
                                      std::as_bytes(std::span(bits)), nullptr);
  const Dataset data = FromTensorSlices({{"z", complex}}).Batch(2);
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(1, 1).Distribute(data));
  const Step step = feed.Next().value().value();
  EXPECT_TRUE(std::ranges::equal(std::span(step.replica(0)["z"].bytes(), 32),
                                 std::as_bytes(std::span(bits))));
}

TEST(BuiltInFunction, KeepsAll64BitsOfItsConstant) {
  constexpr int64_t kOdd = (int64_t{1} << 60) + 1;
  EXPECT_THAT(RunEpoch(Range(2).Map(fn::Add(kOdd))).ids,
              ElementsAre(kOdd, kOdd + 1));
  const Outcome outcome =
      RunEpoch(Range(kOdd + 1, 0, -1).Map(internal::AssertGreater(kOdd)));
  EXPECT_THAT(outcome.ids, ElementsAre(kOdd + 1));
  EXPECT_TRUE(Fails(outcome.status, absl::StatusCode::kInvalidArgument,
                    {"holds " + std::to_string(kOdd)}));
}

TEST(BuiltInFunction, ThatFitsOnlyFullBatchesFailsAtTheShortOne) {
  const Outcome outcome = RunEpoch(Range(9).Batch(4).Map(fn::Reshape({2, 2})));
  EXPECT_EQ(outcome.ids, IdsFrom(0, 8));
  EXPECT_TRUE(Fails(outcome.status, absl::StatusCode::kInvalidArgument,
                    {"stage 3", "reshape to [2, 2]", "int64[1]"}));
}

}  // namespace
}  // namespace mirrorfeed::test
