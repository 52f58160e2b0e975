#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/functions/conformance.h"
#include "tests/runtime/listing.h"
#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

OptimizeOptions Only(const std::string& rewrite) {
  return {false, {{rewrite, true}}};
}

absl::StatusOr<Plan> PlanOf(const Dataset& data,
                            const OptimizeOptions& options = {}) {
  return HostStrategy(1, 1).Explain(
      data, {.whole_elements = true, .optimize = options});
}

std::string Outline(const std::vector<Plan::Stage>& stages) {
  return absl::StrJoin(stages, " ",
                       [](std::string* out, const Plan::Stage& stage) {
                         *out += stage.name;
                         for (const auto& branch : stage.branches)
                           *out += "[" + Outline(branch) + "]";
                       });
}

std::string Optimized(const Dataset& data, const OptimizeOptions& options) {
  return Outline(PlanOf(data, options).value().optimized);
}

Function Same(CallableOptions options) {
  return Function::OnValue<int64_t>([](int64_t x) { return x; },
                                    std::move(options));
}

TEST(NoopElimination, KeepsWhatOnlyLooksLikeANoop) {
  const Dataset kept = Range(9)
                           .Take(99)
                           .Skip(-1)
                           .Repeat(0)
                           .Map(fn::Add(0))
                           .Map(Same({}))
                           .Map(internal::AssertGreater(-1))
                           .Shuffle(1)
                           .Cache()
                           .Batch(1)
                           .ShardHint();
  EXPECT_EQ(Optimized(kept.Take(-7), Only("noop_elimination")),
            Optimized(kept, {false}));
  EXPECT_TRUE(IsMistake(Range(9).Shard(1, 1), "index"));
}

TEST(Rewrites, ReachInnerPipelines) {
  std::atomic<int64_t> max_rows = 0;
  const Function measure = Function::OnStack(
      [&](const ElementView& in, const ElementWriter& out) {
        max_rows = std::max(max_rows.load(), in["value"].shape()[0]);
        std::ranges::copy(in["value"].values<int64_t>(),
                          out["value"].data<int64_t>());
        return absl::OkStatus();
      },
      {.pure = true});
  const Dataset data = Range(1).FlatMap([&](const ElementView&) {
    return Range(64).Skip(0).Map(measure).Batch(64);
  });
  EXPECT_EQ(Optimized(data, {}),
            "Range FlatMap[Range ParallelMap Batch] Prefetch");
  EXPECT_THAT(PlanOf(data).value().rewrites[0],
              HasSubstr("Skip(0) is removed, because it hands on its input "
                        "unchanged (within stage 2"));
  for (const bool is_on : {false, true}) {
    ASSERT_OK_AND_ASSIGN(
        Feed feed,
        HostStrategy(1, 1).Distribute(
            data, {.optimize = {.switches = {{"map_vectorization", is_on}}}}));
    EXPECT_EQ(ReadEpoch(feed), IdsFrom(0, 64));
    EXPECT_EQ(max_rows > 1, is_on);
  }
}

TEST(MapParallelization, TakesACallableForStatefulUntilItIsTold) {
  EXPECT_EQ(Optimized(Range(9)
                          .Map(Same({}))
                          .Map(Same({.pure = true}))
                          .Map(internal::Identity()),
                      Only("map_parallelization")),
            "Range Map ParallelMap ParallelMap");
}

TEST(MapFusion, JoinsPureNeighboursAndKeepsTheirErrorsApart) {
  const Dataset data = Range(5, 0, -1)
                           .Map(fn::Add(-3))
                           .Map(fn::Multiply(2))
                           .Map(internal::AssertGreater(0))
                           .Map(fn::Cast(DType::kInt8));
  EXPECT_EQ(PlanOf(data).value().optimized[1].arguments,
            "add -3, multiply 2; assert_greater 0; cast to int8");
  EXPECT_TRUE(FailsAfter(data, 2, {"stage 4, ParallelMap(assert_greater 0)"}));
  const Dataset apart = Range(9)
                            .Map(fn::Add(1))
                            .Map(Same({}))
                            .Map(fn::Add(1))
                            .Map(fn::Add(1), {.num_parallel_calls = 2});
  EXPECT_EQ(Optimized(apart, Only("map_fusion")),
            "Range Map Map Map ParallelMap");
}

TEST(MapFusion, KeepsEachRoundingAndChannel) {
  const Dataset data =
      FromTensorSlices(
          {{"value", Tensor::Iota(DType::kInt32, {2, 1500, 3}).value()}})
          .Map(fn::Cast(DType::kBFloat16))
          .Map(fn::Normalize({1, 2, 3}, {0.3, 0.5, 0.7}))
          .Map(fn::Multiply(1.1))
          .Map(fn::Cast(DType::kInt64));
  ASSERT_OK_AND_ASSIGN(
      Feed plain, HostStrategy(1, 1).Distribute(data, {.optimize = {false}}));
  EXPECT_EQ(Optimized(data, {}), "TensorSlice ParallelMap Prefetch");
  EXPECT_EQ(RunEpoch(data).ids, ReadEpoch(plain));
}

TEST(FieldPruning, ComputesNoFieldThatNobodyReads) {
  std::atomic<int> calls = 0;
  const Function count = Function::OnValue<int64_t>(
      [&calls](int64_t x) { return x + ++calls; }, {.pure = true});
  const Dataset wide = Range(4).Enumerate().Map(count, {.field = "index"});
  EXPECT_EQ(RunEpoch(wide.Cache().Batch(2).Select({"value"})).ids,
            IdsFrom(0, 4));
  EXPECT_EQ(calls, 0);
  EXPECT_EQ(Optimized(wide.Cache().Select({"value"}), Only("field_pruning")),
            "Range Enumerate Select Cache");
  const Dataset parsed =
      TFRecord(Fixture("examples.tfrecord"))
          .Map(fn::ParseExample({{"id", DType::kInt64}, {"absent"}}))
          .Select({"id"});
  EXPECT_EQ(List(parsed).lines.size(), 8);
  EXPECT_EQ(List(parsed.IgnoreErrors()).skipped.count, 8)
      << "as it is without the rewrite";
}

TEST(InjectPrefetch, AddsOneUnlessThereIsOne) {
  EXPECT_EQ(Optimized(Range(9).Prefetch(2), {}), "Range Prefetch");
  EXPECT_EQ(Optimized(Range(9).Prefetch(2).Batch(2), {}),
            "Range Prefetch Batch Prefetch");
  EXPECT_GT(PlanOf(Range(9)).value().slots,
            PlanOf(Range(9), {false}).value().slots);
}

TEST(AssertNext, SeesTheOptimisedPlan) {
  const auto plan = [](const Lines& names) {
    return PlanOf(Range(9).AssertNext(names).Skip(0).Map(fn::Add(1)).Batch(2));
  };
  EXPECT_OK(plan({}));
  EXPECT_OK(plan({"ParallelMap", "Batch"}));
  EXPECT_TRUE(Fails(plan({"ParallelMap", "BatchV2"}),
                    absl::StatusCode::kInvalidArgument,
                    {"expects BatchV2 at offset 1", "has Batch"}));
  EXPECT_TRUE(Fails(plan(Lines(4, "Map")), absl::StatusCode::kInvalidArgument,
                    {"names 4", "3 follow"}));
  EXPECT_OK(PlanOf(Zip({Range(9).AssertNext({"Zip", "Take"})}).Take(0)));
  EXPECT_FALSE(PlanOf(Range(1).FlatMap([](const ElementView&) {
                 return Range(1).AssertNext({"Skip"}).Skip(0);
               })).ok());
}

TEST(RandomCallable, DrawsByPositionAndPassAlone) {
  const Function draw = Function::OnElementRandomly(
      [](const ElementView&, const ElementWriter& out, Random& random) {
        *out["value"].data<int64_t>() =
            std::uniform_int_distribution<int64_t>()(random);
        return absl::OkStatus();
      },
      7);
  const auto twice = [&](const ElementView&) { return Range(50).Map(draw); };
  for (const Dataset& data :
       {Range(1).Repeat(100).Enumerate().Map(draw, {.field = "value"}),
        Range(2).FlatMap(twice), Range(50).Map(draw).Repeat(2)}) {
    ASSERT_OK_AND_ASSIGN(Feed feed,
                         HostStrategy(3, 4).Distribute(data.Batch(7)));
    Ids draws = ReadEpoch(feed);
    EXPECT_EQ(RunEpoch(data.Skip(60), 1).ids,
              Ids(draws.begin() + 60, draws.end()));
    const Ids second = ReadEpoch(feed);
    ASSERT_OK(feed.Reset(1));
    EXPECT_EQ(ReadEpoch(feed), second);
    draws.insert(draws.end(), second.begin(), second.end());
    EXPECT_EQ(std::set(draws.begin(), draws.end()).size(), 200);
  }
}

TEST(Explain, PointsOutLikelyMistakes) {
  const auto warnings = [](const Dataset& data) {
    return HostStrategy(4, 1).Explain(data).value().warnings;
  };
  EXPECT_THAT(warnings(Range(99).Batch(4).Shuffle(9)),
              ElementsAre(HasSubstr("never mixes rows between batches")));
  EXPECT_THAT(warnings(Range(9999).Shuffle(9).Batch(4)),
              ElementsAre(HasSubstr("only near neighbours")));
  EXPECT_THAT(warnings(Range(99).Shuffle(99).Cache().Batch(4)),
              ElementsAre(HasSubstr("freezes")));
  EXPECT_THAT(warnings(Range(99).Repeat().Cache().Batch(4)),
              ElementsAre(HasSubstr("only grows")));
  EXPECT_THAT(warnings(Range(99).Shuffle(99).Take(80).Batch(4)),
              ElementsAre(HasSubstr("use `split`")));
  EXPECT_THAT(warnings(Range(99).Batch(3)),
              ElementsAre(HasSubstr("some never get one")));
  EXPECT_EQ(
      warnings(
          Range(99).Take(80).Cache().Shuffle(80).Repeat().Batch(4).Take(9)),
      Lines());
}

}  // namespace
}  // namespace mirrorfeed::test
