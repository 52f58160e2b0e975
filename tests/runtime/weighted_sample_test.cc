// What the random pipelines cannot tell of WeightedSample: its distribution,
// what it reads and holds, and what it refuses.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <limits>
#include <numeric>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mirrorfeed/mirrorfeed.h"
#include "tests/runtime/listing.h"
#include "tests/runtime/values.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/sorted.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

// The row's number as "value", and the field "w".
template <typename T = double>
Dataset RowsWith(std::vector<T> values) {
  const Shape shape = {std::ssize(values)};
  return FromTensorSlices(
      {{"value", Tensor::Iota(DType::kInt64, shape).value()},
       {"w", Tensor::Own(std::move(values), shape)}});
}

Ids DrawnIds(const Dataset& data) {
  const Outcome outcome = RunEpoch(data.Select({"value"}).Batch(4096));
  EXPECT_OK(outcome.status);
  return outcome.ids;
}

// Each id's count must be within 4.5 deviations of what its weight leads to
// expect, which is exact for a weight of 0.
void ExpectShares(const Ids& ids, const std::vector<double>& weights) {
  ASSERT_FALSE(ids.empty());
  std::vector<double> counts(weights.size());
  for (const int64_t id : ids) ++counts.at(id);
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  for (size_t id = 0; id < weights.size(); ++id) {
    const double share = weights[id] / sum;
    const double mean = share * static_cast<double>(ids.size());
    EXPECT_NEAR(counts[id], mean, 4.5 * std::sqrt(mean * (1 - share))) << id;
  }
}

Function RandomValue() {
  return Function::OnElementRandomly(
      [](const ElementView&, const ElementWriter& out, Random& random) {
        *out["value"].data<int64_t>() = static_cast<int64_t>(random() >> 1);
        return absl::OkStatus();
      },
      3);
}

TEST(WeightedSample, DrawsRowsInProportionToTheirWeightsAtAnyScale) {
  std::vector<double> weights(301);
  for (size_t row = 0; row < weights.size(); ++row)
    weights[row] = row / 40 == 3 ? 0 : static_cast<double>(row % 5);
  for (const double scale : {1.0, 4e307, 5e-324}) {
    std::vector<double> scaled = weights;
    for (double& weight : scaled) weight *= scale;
    ExpectShares(DrawnIds(RowsWith(scaled).WeightedSample(
                     {.weights = "w", .num_samples = 200'000, .seed = 1})),
                 weights);
  }
}

TEST(WeightedSample, BalancesClassesByAPowerOfTheirSizes) {
  Lines classes(30, "cat");
  std::fill_n(classes.begin() + 7, 4, "");
  classes[20] = "dog";
  for (const double power : {1.0, 0.5, 0.3, 0.0}) {
    std::vector<double> weights;
    for (const std::string& name : classes)
      weights.push_back(std::pow(std::ranges::count(classes, name), -power));
    const WeightedSampleOptions options = {
        .balance = "w", .power = power, .num_samples = 100'000, .seed = 2};
    ExpectShares(DrawnIds(RowsWith(classes).WeightedSample(options)), weights);
  }
}

TEST(WeightedSample, DrawsAmongTheRowsThatAreLeftWithoutReplacement) {
  const std::vector<double> weights = {1, 0, 6, 2, 3};
  const WeightedSampleOptions options = {
      .weights = "w", .num_samples = 2, .replacement = false, .seed = 3};
  const Ids ids =
      DrawnIds(RowsWith(weights).WeightedSample(options).Repeat(10'000));
  Ids pairs;
  for (size_t i = 0; i < ids.size(); i += 2)
    pairs.push_back(ids[i] * 5 + ids[i + 1]);
  std::vector<double> expected;
  for (const double first : weights) {
    for (const double second : weights)
      expected.push_back(first == second ? 0 : first * second / (12 - first));
  }
  ExpectShares(pairs, expected);
}

TEST(WeightedSample, ReachesTheLightestRowWithoutReplacement) {
  const WeightedSampleOptions options = {
      .weights = "w", .num_samples = 3, .replacement = false, .seed = 1};
  EXPECT_EQ(
      DrawnIds(RowsWith({1e-300, 0, 1e300, 1e290}).WeightedSample(options)),
      (Ids{2, 3, 0}));
}

TEST(WeightedSample, FindsOneOfATrillionDrawsWithoutThoseBefore) {
  constexpr int64_t kDraws = 1'000'000'000'000;
  const Dataset draws =
      RowsWith({0, 3, 1}).WeightedSample({.weights = "w",
                                          .num_samples = kDraws,
                                          .seed = 4,
                                          .reshuffle_each_iteration = true});
  ExpectShares(DrawnIds(draws.Skip(kDraws - 5000)), {0, 3, 1});
  ExpectShares(DrawnIds(draws.Shard(kDraws / 5000, 7)), {0, 3, 1});
  ExpectShares(DrawnIds(draws.GlobalShuffle({.seed = 4}).Take(5000)),
               {0, 3, 1});
}

TEST(WeightedSample, DrawsAnewInEachPassUnlessToldNotTo) {
  for (const bool reshuffle : {true, false}) {
    const Dataset data = Range(50).WeightedSample(
        {.weights = "value", .seed = 5, .reshuffle_each_iteration = reshuffle});
    ASSERT_OK_AND_ASSIGN(Feed feed,
                         HostStrategy(2, 2).Distribute(data.Batch(8)));
    const Ids first = ReadEpoch(feed);
    EXPECT_EQ(first.size(), 50);
    EXPECT_EQ(ReadEpoch(feed) != first, reshuffle);
  }
}

TEST(WeightedSample, GivesEachRepeatOfARowItsOwnAugmentation) {
  const Ids values = DrawnIds(
      RowsWith({0, 1})
          .WeightedSample({.weights = "w", .num_samples = 100, .seed = 1})
          .Map(RandomValue(), {.field = "value"}));
  EXPECT_EQ(std::set(values.begin(), values.end()).size(), 100);
}

TEST(WeightedSample, ComputesOnlyItsFieldAndOnlyOnce) {
  std::atomic<int> weighed = 0;
  std::atomic<int> loaded = 0;
  const auto counting = [](std::atomic<int>& calls) {
    return Function::OnValue<int64_t>(
        [&calls](int64_t value) {
          ++calls;
          return value;
        },
        {.pure = true});
  };
  const Dataset rows = RowsWith(IdsFrom(0, 3000))
                           .Map(counting(weighed), {.field = "w"})
                           .Map(counting(loaded), {.field = "value"});
  const Dataset data = rows.WeightedSample({.weights = "w", .num_samples = 5});
  EXPECT_EQ(loaded, 0);
  EXPECT_EQ(DrawnIds(data.Repeat(3)).size(), 15);
  EXPECT_EQ(weighed, 3000);

  loaded = 0;
  EXPECT_OK(rows.Cache().WeightedSample({.weights = "w"}).status());
  EXPECT_EQ(loaded, 0);
}

TEST(WeightedSample, BalancesAnImageFolderWithoutOpeningAnImage) {
  const ScratchFolder folder;
  for (const char* name : {"a/1.jpg", "a/2.jpg", "a/3.jpg", "b/1.jpg"})
    folder.Write(name, "no image");
  const Dataset files = ImageFolder(folder.path());
  // Now any read would fail.
  std::filesystem::remove_all(folder.path() / "a");
  const Dataset images = files.Map(fn::DecodeImage()).Map(fn::RandomFlip());
  for (const Dataset& input : {files, images}) {
    const Dataset data = input.WeightedSample(
        {.balance = "label", .num_samples = 2000, .seed = 1});
    ExpectShares(DrawnIds(data.Rename({{"label", "value"}})), {1, 1});
  }
}

TEST(WeightedSample, StaysResident) {
  const Dataset data = RowsWith(IdsFrom(0, 500))
                           .WeightedSample({.weights = "w", .seed = 1})
                           .Batch(16);
  ASSERT_OK_AND_ASSIGN(Feed feed, HostStrategy(2, 2).Distribute(
                                      data, {.path = Path::kResident}));
  EXPECT_EQ(
      ReadEpoch(feed),
      DrawnIds(Range(500).WeightedSample({.weights = "value", .seed = 1})));
}

TEST(WeightedSample, CountsAgainstTheMemoryBudget) {
  const auto first_step = [](bool replacement, int64_t budget) {
    const Dataset data = Range(1 << 20).WeightedSample(
        {.weights = "value", .num_samples = 8, .replacement = replacement});
    absl::StatusOr<Feed> feed =
        HostStrategy(1, 2).Distribute(data.Batch(8), {.memory_budget = budget});
    return feed.ok() ? feed->Next().status() : feed.status();
  };
  constexpr auto kExhausted = absl::StatusCode::kResourceExhausted;
  EXPECT_TRUE(Fails(first_step(true, 8 << 20), kExhausted, {"WeightedSample"}));
  EXPECT_OK(first_step(true, 14 << 20));
  EXPECT_TRUE(
      Fails(first_step(false, 14 << 20), kExhausted, {"WeightedSample"}));
}

TEST(WeightedSample, DividesOneOrderAmongWorkers) {
  const ScratchFolder folder;
  folder.Write("a.txt", "1\n2\n3\n4\n");
  folder.Write("b.txt", "5\n6\n7\n8\n");
  const Dataset draws = TextLines((folder.path() / "*.txt").string())
                            .Map(fn::ParseNumber(DType::kInt64))
                            .Rename({{"line", "value"}})
                            .WeightedSample({.weights = "value", .seed = 1});
  const auto start = [](const Dataset& data, AutoShardPolicy policy,
                        int64_t index) {
    const StrategyOptions worker = {.replicas = 1,
                                    .devices = {"host"},
                                    .workers = 2,
                                    .worker_index = index};
    return MirroredStrategy::Create(worker).value().Distribute(
        data.Batch(2), {.auto_shard = policy});
  };
  using enum AutoShardPolicy;
  for (const int64_t index : {0, 1}) {
    for (const AutoShardPolicy policy : {kAuto, kData, kHint}) {
      ASSERT_OK_AND_ASSIGN(
          Feed feed,
          start(policy == kHint ? draws.ShardHint() : draws, policy, index));
      EXPECT_EQ(ReadEpoch(feed), DrawnIds(draws.Shard(2, index)));
    }
  }
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  EXPECT_TRUE(Fails(start(draws, kFile, 0), kInvalid, {"FILE cannot work"}));
  EXPECT_TRUE(
      Fails(start(Range(8).WeightedSample({.weights = "value"}), kData, 0),
            kInvalid, {"its own seed"}));
}

TEST(WeightedSample, RefusesAStateWithOtherWeights) {
  const auto start = [](std::vector<double> weights,
                        const FeedOptions& options) {
    return HostStrategy(1, 2).Distribute(
        RowsWith(std::move(weights)).WeightedSample({.weights = "w"}).Batch(50),
        options);
  };
  std::vector<double> weights(1000, 1);
  ASSERT_OK_AND_ASSIGN(Feed feed, start(weights, {}));
  ASSERT_OK(feed.Next());
  const FeedOptions resume = {.start = feed.position()};
  ASSERT_OK_AND_ASSIGN(Feed resumed, start(weights, resume));
  EXPECT_EQ(ReadEpoch(resumed), ReadEpoch(feed));

  // A state has no sample of this row.
  weights[3] = 1.001;
  EXPECT_THAT(start(weights, resume).status().ToString(),
              testing::HasSubstr("stage 2 is WeightedSample(weights #"));
}

TEST(WeightedSample, NamesTheRowOfABadWeight) {
  for (const double bad : {-1.0, std::numeric_limits<double>::infinity(),
                           std::numeric_limits<double>::quiet_NaN()}) {
    std::vector<double> weights(2000, 1);
    weights[1500] = bad;
    EXPECT_TRUE(IsMistake(RowsWith(weights).WeightedSample({.weights = "w"}),
                          "element 1500: a weight must be finite"));
  }
  const ScratchFolder folder;
  for (const char* lines : {"1\n-2\n", "1\ntwo\n"}) {
    const Dataset data = TextLines(folder.Write("w.txt", lines).string())
                             .Map(fn::ParseNumber(DType::kFloat32))
                             .WeightedSample({.weights = "line"});
    EXPECT_THAT(data.status().ToString(),
                testing::ContainsRegex("element 1.*w.txt, at byte 2"));
  }
}

TEST(WeightedSample, RefusesWhatItCannotDraw) {
  const Dataset rows = RowsWith({1, 0, 2});
  const std::vector<std::pair<WeightedSampleOptions, std::string>> mistakes = {
      {{}, "either `weights` or `balance`"},
      {{.weights = "w", .balance = "value"}, "either `weights` or `balance`"},
      {{.weights = "x"}, "'x'"},
      {{.balance = "w"}, "one integer, bool or string"},
      {{.weights = "w", .power = 1}, "only for `balance`"},
      {{.balance = "value", .power = 1.5}, "from 0 to 1"},
      {{.weights = "w", .num_samples = 0}, "num_samples must be from 1"},
      {{.weights = "w", .replacement = false}, "only 2 have a weight"}};
  for (const auto& [options, words] : mistakes)
    EXPECT_TRUE(IsMistake(rows.WeightedSample(options), words));

  const std::vector<std::pair<Dataset, std::string>> inputs = {
      {rows.Take(0), "no elements"},
      {Range(1), "have the weight 0"},
      {rows.Batch(3), "one real number"},
      {rows.Shuffle(2), "random access"},
      {rows.GlobalShuffle({.seed = 1}), "read once"},
      {rows.BlockShuffle({1, false}), "read once"},
      {rows.ShardHint(), "read once"},
      {Zip({rows.Select({"w"}), Range(3).Map(RandomValue())}), "read once"}};
  for (const auto& [input, words] : inputs)
    EXPECT_TRUE(IsMistake(input.WeightedSample({.weights = "value"}), words));
}

TEST(WeightedSample, LetsNoRowIntoTwoParts) {
  const auto fixed = [](bool replacement) {
    return Range(1, 41).WeightedSample({.weights = "value",
                                        .replacement = replacement,
                                        .seed = 1,
                                        .reshuffle_each_iteration = false});
  };
  const auto part = [](const Dataset& data, const char* name) {
    return data.Split({{"a", 1}, {"b", 1}}, name);
  };
  EXPECT_TRUE(IsMistake(part(fixed(true), "a"), "would overlap"));
  EXPECT_TRUE(IsMistake(fixed(true).Skip(20), "draws with replacement"));
  const Dataset once = fixed(false);
  EXPECT_EQ(Sorted(DrawnIds(part(once, "a").Concatenate(part(once, "b")))),
            IdsFrom(1, 40));
  EXPECT_EQ(Sorted(DrawnIds(once.Take(20).Concatenate(once.Skip(20)))),
            IdsFrom(1, 40));
}

}  // namespace
}  // namespace mirrorfeed::test
