// What the random pipelines do not show of the stages and functions for
// streams.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <malloc.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <string_view>
#include <thread>

#include "absl/status/status.h"
#include "runtime/interface/functions/conformance.h"
#include "runtime/interface/graph/skipped.h"
#include "tests/runtime/listing.h"
#include "tests/runtime/values.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

Dataset Lists(int64_t count) { return Range(count).Map(internal::Arange()); }

// Passes its input on, and counts the elements.
Function Tally(std::atomic<int64_t>& calls) {
  return Function::OnValue<int64_t>(
      [&calls](int64_t value) {
        ++calls;
        return value;
      },
      {.pure = true});
}

TEST(Functions, SliceAsPythonDoes) {
  const Dataset rows =
      FromTensorSlices({{"x", Tensor::Iota(DType::kInt8, {1, 2, 4}).value()}});
  EXPECT_EQ(LinesOf(rows.Map(fn::Slice({.start = 1}))),
            Lines({"x=[[4 5 6 7]]"}));
  EXPECT_EQ(LinesOf(rows.Batch(1).Map(
                fn::Slice({.axis = -1, .start = -3, .stop = 99, .step = 2}))),
            Lines({"x=[[[1 3] [5 7]]]"}));
  EXPECT_EQ(LinesOf(Lists(4).Map(fn::Slice({.stop = -1}))),
            Lines({"value=[]", "value=[]", "value=[0]", "value=[0 1]"}));
  EXPECT_TRUE(IsMistake(rows.Map(fn::Slice({.axis = 2})), "no axis 2"));
}

TEST(Functions, Log1pKeepsSmallValues) {
  const Dataset values = FromTensorSlices(
      {{"x", Tensor::Own<double>({0, 1e-30, std::exp(2) - 1}, {3})}});
  EXPECT_EQ(LinesOf(values.Map(fn::Log1p()).Batch(3)),
            Lines({"x=[0 1e-30 2]"}));
  EXPECT_EQ(
      LinesOf(values.Skip(2).Map(fn::Cast(DType::kBFloat16)).Map(fn::Log1p())),
      Lines({"x=2"}));
  EXPECT_TRUE(IsMistake(Range(1).Map(fn::Log1p()), "cast it first"));
}

TEST(Functions, DecodeRawTakesRowsOrBatches) {
  const Dataset texts = Texts({"ab", "cd", "e"});
  EXPECT_EQ(LinesOf(texts.Take(2).Batch(2).Map(fn::DecodeRaw(DType::kUInt8))),
            Lines({"x=[[97 98] [99 100]]"}));
  EXPECT_TRUE(FailsAfter(texts.Batch(3).Map(fn::DecodeRaw(DType::kUInt8)), 0,
                         {"1 bytes", "uint8[2]"}));
  const Dataset shaped = texts.Map(fn::DecodeRaw(DType::kUInt8, Shape{2, 1}));
  EXPECT_EQ(shaped.element_spec()[0].shape, Shape({2, 1}));
  EXPECT_TRUE(FailsAfter(shaped, 2, {"uint8[2, 1]"}));
}

TEST(Functions, ParseTheListsOfABatchAsRagged) {
  const Dataset records = TFRecord(Fixture("examples.tfrecord")).Take(3);
  const Function parse = fn::ParseExample(
      {{"id", DType::kInt64}, {"tokens", DType::kInt64, {kUnknownDim}}});
  const Lines expected = {
      "id=[-3 -2 -1] tokens=[0 0 1] tokens.offsets=[0 0 1 3]"};
  const auto lowered = [](const Dataset& data) {
    return LinesOf(data.Map(fn::Add(-(int64_t{1} << 40)), {.field = "tokens"}));
  };
  EXPECT_EQ(lowered(records.Batch(3).Map(parse)), expected);
  EXPECT_EQ(lowered(records.Map(parse).RaggedBatch(3)), expected);
  EXPECT_TRUE(
      IsMistake(records.Batch(3).Map(parse).Map(internal::AssertGreater(0)),
                "cannot take the ragged"));
  EXPECT_TRUE(IsMistake(records.Map(fn::ParseExample({{"id", DType::kInt32}})),
                        "cast it afterwards"));
}

TEST(Resize, IsForAnyUsersCode) {
  const ElementSpec spec = {{"x", DType::kInt8, {kUnknownDim, 1}}};
  const auto ones = [](int64_t index, const ElementWriter& out) {
    if (index > 0)
      std::ranges::fill(
          out.Resize("x", {index, index < 3 ? 1 : 2}).values<int8_t>(), 1);
    return absl::OkStatus();
  };
  EXPECT_EQ(LinesOf(FromIndexed(spec, 3, ones)),
            Lines({"x=[]", "x=[[1]]", "x=[[1] [1]]"}));
  EXPECT_TRUE(FailsAfter(FromIndexed(spec, 4, ones), 3,
                         {"cannot have the shape [3, 2]"}));
  EXPECT_TRUE(FailsAfter(
      Range(int64_t{1} << 40, int64_t{1} << 41).Map(internal::Arange()), 0,
      {"at most 4"}));
}

TEST(PaddedBatch, TakesAValueForEachFieldAMultipleAndLengths) {
  const Dataset words = Texts({"a", "b", "c"}).Batch(2);
  const PaddedBatchOptions options = {.padding_value = 9,
                                      .padding_values = {{"x", "-"}},
                                      .pad_to_multiple = 3,
                                      .lengths = {"x"}};
  EXPECT_EQ(LinesOf(Zip({words, Lists(2)}).PaddedBatch(2, options)),
            Lines({"x=[['a' 'b' '-'] ['c' '-' '-']] value=[[9 9 9] [0 9 9]] "
                   "x_length=[2 1]"}));
  EXPECT_TRUE(IsMistake(Lists(2)
                            .Map(fn::Cast(DType::kUInt8))
                            .PaddedBatch(2, {.padding_value = -1}),
                        "-1 does not fit"));
  EXPECT_TRUE(IsMistake(words.PaddedBatch(2, {.padding_values = {{"x", 0}}}),
                        "with a number"));
  EXPECT_TRUE(
      IsMistake(Range(2).PaddedBatch(2, {.lengths = {"value"}}), "no length"));
}

TEST(BucketByLength, FollowsAScalarAndEvaluatesNothingElse) {
  std::atomic<int64_t> calls = 0;
  const Dataset data = Range(100)
                           .Map(Tally(calls))
                           .Enumerate()
                           .BucketByLength("index", {3}, {4, 2});
  EXPECT_EQ(LinesOf(data.Take(1)), Lines({"value=[3 4] index=[3 4]"}));
  EXPECT_LE(calls, 2 * 8) << "a feed may prepare an epoch for each slot";
  EXPECT_TRUE(IsMistake(Lists(3).BucketByLength("value", {2, 2}, {1, 1, 1}),
                        "greater than"));
  EXPECT_TRUE(
      IsMistake(Lists(3).BucketByLength("value", {2}, {1}), "needs 2 entries"));
}

TEST(Filter, RunsNoCallableTwice) {
  std::atomic<int64_t> calls = 0;
  const Dataset data = Range(1000)
                           .Map(Tally(calls))
                           .Filter(fn::Less(500))
                           .Filter(fn::ModEqual(-250, -1))
                           .Batch(9);
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(1, 2).Distribute(data.Cache()));
  EXPECT_EQ(ReadEpoch(feed), Ids({249, 499}));
  EXPECT_EQ(ReadEpoch(feed), Ids({249, 499}));
  EXPECT_EQ(calls, 1000);
  EXPECT_TRUE(
      IsMistake(Range(3).Batch(2).Filter(fn::Less(1)), "one bool scalar"));
  EXPECT_TRUE(
      IsMistake(Range(3).Enumerate().Filter(fn::Less(1)), "`field` must name"));
}

TEST(Filter, ThatKeepsNothingForEverCanBeCancelled) {
  ASSERT_OK_AND_ASSIGN(Feed feed,
                       HostStrategy(1, 2).Distribute(
                           Range(3).Repeat().Filter(fn::Less(0)).Batch(2)));
  const std::jthread other([&feed] { feed.Cancel(); });
  EXPECT_TRUE(Fails(feed.Next(), absl::StatusCode::kCancelled));
}

TEST(IgnoreErrors, GivesUpOnEndlessFailure) {
  const Dataset broken = FromGenerator({{"x"}}, [] { return nullptr; });
  const Listing listing = List(broken.IgnoreErrors());
  EXPECT_TRUE(Fails(listing.status, absl::StatusCode::kResourceExhausted,
                    {"gave up", "no generator"}));
  EXPECT_EQ(listing.skipped.errors.size(), internal::kMaxSkippedErrors);
  const auto for_ever = [](const ElementView&) { return Range(4).Repeat(); };
  EXPECT_TRUE(FailsAfter(
      Range(1).FlatMap(for_ever).Map(internal::AssertGreater(5)).IgnoreErrors(),
      0, {"gave up"}));
}

TEST(SampleFromDatasets, FollowsTheWeightsAndLosesNothing) {
  const Dataset mixed =
      SampleFromDatasets({Range(0, 10'000), Range(-10'000, 0), Range(5)},
                         {.weights = {3, 1, 0}, .seed = 1});
  EXPECT_EQ(mixed.cardinality(), 20'000);
  const Ids ids = RunEpoch(mixed.Batch(999)).ids;
  EXPECT_NEAR(std::count_if(ids.begin(), ids.begin() + 8000,
                            [](int64_t id) { return id < 0; }),
              2000, 150);
  Ids by_source[2];
  for (int64_t id : ids) by_source[id < 0 ? 1 : 0].push_back(id);
  EXPECT_EQ(by_source[0], IdsFrom(0, 10'000));
  EXPECT_EQ(by_source[1], IdsFrom(-10'000, 10'000));
  EXPECT_TRUE(IsMistake(SampleFromDatasets({Range(1)}, {.weights = {-1}}),
                        "none negative"));
  EXPECT_TRUE(
      IsMistake(SampleFromDatasets({Range(1), Texts({"a"})}), "same fields"));
}

// Long requests draw in bulk, and a worker's rows are found among the draws.
TEST(SampleFromDatasets, GivesTheSameRowsInBulkAsOneByOne) {
  const Dataset mix = SampleFromDatasets(
      {Range(9000).GlobalShuffle(
           {.seed = 1, .reshuffle_each_iteration = false}),
       Range(10'000, 12'000), Range(20'000, 20'700).Filter(fn::ModEqual(3, 0))},
      {.weights = {5, 2, 1}, .seed = 2, .reshuffle_each_iteration = false});
  const auto read = [](const Dataset& data) {
    Feed feed =
        HostStrategy(3, 2).Distribute(data, {.steps_per_slot = 1}).value();
    return ReadEpoch(feed);
  };
  const Ids singly = read(mix.Batch(3));
  ASSERT_EQ(singly.size(), 11'233);
  EXPECT_TRUE(read(mix.Batch(4096)) == singly);
  EXPECT_TRUE(read(mix.Skip(7001).Batch(2000)) ==
              Ids(singly.begin() + 7001, singly.end()));
}

TEST(Joins, MatchFieldsByName) {
  const Dataset first = Zip({Range(1), Texts({"a"})});
  const Dataset second = Zip({Texts({"b"}), Range(5, 6)});
  const Lines both = {"value=0 x='a'", "value=5 x='b'"};
  EXPECT_EQ(LinesOf(first.Concatenate(second)), both);
  EXPECT_THAT(LinesOf(SampleFromDatasets({first, second})),
              testing::UnorderedElementsAreArray(both));
  EXPECT_EQ(LinesOf(Range(2).FlatMap([&](const ElementView& outer) {
              return *outer["value"].data<int64_t>() == 0 ? first : second;
            })),
            both);
}

TEST(Joins, KeepRandomAccessOverFiles) {
  const ScratchFolder folder;
  const Dataset lines = TextLines(folder.Write("lines", "a\nb\n"));
  EXPECT_THAT(
      LinesOf(Zip({lines.Concatenate(lines), Range(3)}).GlobalShuffle()),
      testing::UnorderedElementsAre("line='a' value=0", "line='b' value=1",
                                    "line='a' value=2"));
}

TEST(FlatMap, GivesInnerStagesSeedsThatRepeat) {
  const auto shuffled = [](const ElementView&) {
    return Range(20).Shuffle(20);
  };
  const Dataset data = Range(2).FlatMap(shuffled).Batch(20);
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(1, 2).Distribute(data));
  const Ids first = ReadEpoch(feed);
  EXPECT_NE(Ids(first.begin(), first.begin() + 20),
            Ids(first.begin() + 20, first.end()));
  EXPECT_NE(ReadEpoch(feed), first);
  EXPECT_EQ(
      RunEpoch(Range(2).FlatMap(shuffled,
                                {.seed = feed.plan().original[1].drawn_seed}))
          .ids,
      first);
}

TEST(FlatMap, NamesAnInnerPipelineThatIsWrong) {
  const auto inner = [](const ElementView& outer) {
    return *outer["value"].data<int64_t>() == 0 ? Range(1) : Range(1).Batch(1);
  };
  EXPECT_TRUE(
      FailsAfter(Range(2).FlatMap(inner), 1,
                 {"stage 2, FlatMap", "element 1 gives {value: int64[?]}"}));
  EXPECT_TRUE(IsMistake(Range(0).FlatMap(inner), "needs an `example`"));
  EXPECT_TRUE(IsMistake(Range(1).Interleave(inner, {0}), "cycle_length"));
}

// The most that the heap grows by during an epoch. Sanitizers have their own.
int64_t PeakHeapOf(const Dataset& data) {
  const auto in_use = [] {
    return static_cast<int64_t>(mallinfo2().uordblks + mallinfo2().hblkhd);
  };
  const int64_t before = in_use();
  int64_t peak = 0;
  // A ring that tunes itself would grow with the machine's load.
  Feed feed = HostStrategy(1, 2)
                  .Distribute(data, {.slots = 3, .steps_per_slot = 1})
                  .value();
  for ([[maybe_unused]] const Step& step : feed)
    peak = std::max(peak, in_use() - before);
  EXPECT_OK(feed.status());
  return peak;
}

TEST(Memory, OfReadingAheadIsBoundedInBytes) {
  const ScratchFolder folder;
  constexpr int64_t kRecord = 200'000;
  Dataset records = FixedLengthRecords(
      folder.Write("large", std::string(300 * kRecord, 'x')), {kRecord});
  const int64_t interleaved = PeakHeapOf(
      Range(8)
          .Interleave([&](const ElementView&) { return records; }, {8})
          .Shuffle(100)
          .Batch(4));
  if (interleaved == 0) GTEST_SKIP() << "the heap cannot be measured";
  // Of 480 MB: 2.5 times the shuffle's buffer, and a few chunks of each file.
  constexpr int64_t kPerFile = 5'000'000;
  EXPECT_LT(interleaved, 2.5 * 100 * kRecord + 8 * kPerFile);
  EXPECT_LT(PeakHeapOf(records.Map(fn::DecodeRaw(DType::kUInt8))
                           .BucketByLength("record", {10}, {512, 2})),
            100 * kRecord);
  EXPECT_LT(
      PeakHeapOf(
          records.Map(fn::DecodeRaw(DType::kUInt8)).Unbatch().Batch(kRecord)),
      100 * kRecord);
}

// The read that finds the end may give no element to judge their size by.
TEST(Memory, OfReadingAheadIsBoundedAfterTheEndOfAPassToo) {
  const ScratchFolder folder;
  constexpr int64_t kRecord = 200'000;
  const Dataset records = FixedLengthRecords(
      folder.Write("large", std::string(204 * kRecord, 'x')), {kRecord});
  for (int64_t count = 200; count <= 204; ++count) {
    const int64_t peak =
        PeakHeapOf(records.Take(count)
                       .Map(fn::DecodeRaw(DType::kUInt8))
                       .BucketByLength("record", {10}, {512, 2})
                       .Repeat(2));
    if (peak == 0) GTEST_SKIP() << "the heap cannot be measured";
    EXPECT_LT(peak, 100 * kRecord) << count << " records";
  }
}

TEST(Memory, DoesNotFollowTheChunksThatRowsCameIn) {
  const ScratchFolder folder;
  // 400 MB in all, with one line in 500 of ones.
  std::string text;
  for (int i = 0; i < 4000; ++i)
    text += std::string(999, static_cast<char>('0' + i % 500 / 499)) + "\n";
  const Dataset lines = TextLines(Lines(100, folder.Write("lines", text)));
  const int64_t window = 5'000'000;
  // So large that the reader's and the feed's buffers, which vary, hardly
  // count.
  const int64_t large_window = 10 * window;
  const int64_t shuffled =
      PeakHeapOf(lines.Shuffle(large_window / 1000).Batch(100));
  if (shuffled == 0) GTEST_SKIP() << "the heap cannot be measured";
  EXPECT_LT(shuffled, 2.7 * large_window);

  const Function is_rare = Function::Predicate(
      [](const ElementView& in) {
        return in["line"].data<std::string_view>()->starts_with('1');
      },
      {.pure = true});
  EXPECT_LT(PeakHeapOf(lines.Filter(is_rare).Shuffle(1000).Batch(10)),
            2 * window);
  EXPECT_LT(PeakHeapOf(lines.Shard(500, 0).Shuffle(1000).Batch(10)),
            2 * window);
  const Function bucket = Function::OnValue<int64_t>(
      [](int64_t index) { return index % 500; }, {.pure = true});
  EXPECT_LT(PeakHeapOf(lines.Enumerate()
                           .Map(bucket, {.field = "index"})
                           .BucketByLength("index", {1}, {1000, 100})),
            2 * window);
}

}  // namespace
}  // namespace mirrorfeed::test
