// What is known of a dataset before it runs: its spec, its cardinality, the
// mistakes in it, and how its plan is rewritten.

#include "mirrorfeed/dataset.h"

#include <initializer_list>
#include <string>
#include <vector>

#include "base/interface/errors.h"
#include "runtime/interface/functions/conformance.h"
#include "runtime/interface/rewrites/optimize.h"
#include "tests/runtime/values.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

Tensor Iota(DType dtype, const Shape& shape) {
  return Tensor::Iota(dtype, shape).value();
}

Dataset Images() {
  return FromTensorSlices({{"image", Iota(DType::kUInt8, {10, 4, 6, 3})},
                           {"label", Iota(DType::kInt32, {10})}});
}

Dataset OnImage(const Function& function) {
  return Images().Map(function, {.field = "image"});
}

Dataset OneField(const Tensor& tensor) {
  return FromTensorSlices({{"x", tensor}});
}

Dataset Texts() { return OneField(Tensor::Own({"a", "b"}, {2})); }

absl::Status WriteNothing(const ElementView& /*in*/,
                          const ElementWriter& /*out*/) {
  return absl::OkStatus();
}

absl::Status ReadNothing(int64_t /*index*/, const ElementWriter& /*out*/) {
  return absl::OkStatus();
}

Function Callable(const CallableOptions& options = {}) {
  return Function::OnElement(WriteNothing, options);
}

Dataset OfUnknownLength() {
  return FromGenerator({{"value", DType::kInt64}}, [] { return nullptr; });
}

std::string SpecOf(const Dataset& data) {
  return data.status().ok() ? internal::Concat(data.element_spec())
                            : data.status().ToString();
}

testing::AssertionResult IsRefused(const Dataset& data,
                                   std::initializer_list<std::string> words) {
  return Fails(data.status(), absl::StatusCode::kInvalidArgument, words);
}

TEST(ElementSpec, KnowsTheRowsOfABatchOnlyIfShortOnesAreDropped) {
  EXPECT_EQ(SpecOf(Images()), "image: uint8[4, 6, 3], label: int32[]");
  EXPECT_EQ(SpecOf(Images().Batch(4)),
            "image: uint8[?, 4, 6, 3], label: int32[?]");
  EXPECT_EQ(SpecOf(Range(9).Batch(2).Batch(3, {.drop_remainder = true})),
            "value: int64[3, ?]");
  EXPECT_EQ(SpecOf(Images().Batch(4).Unbatch()), SpecOf(Images()));
}

TEST(ElementSpec, FollowsBuiltInFunctions) {
  EXPECT_EQ(SpecOf(Images().Map(fn::Cast(DType::kBFloat16), {.field = "*"})),
            "image: bfloat16[4, 6, 3], label: bfloat16[]");
  EXPECT_EQ(SpecOf(OnImage(fn::Normalize({1, 2, 3}, {4}))),
            "image: float32[4, 6, 3], label: int32[]");
  EXPECT_EQ(SpecOf(OnImage(fn::Reshape({-1, 9}))),
            "image: uint8[8, 9], label: int32[]");
  EXPECT_EQ(SpecOf(OnImage(fn::Transpose({2, 0, 1}))),
            "image: uint8[3, 4, 6], label: int32[]");
  EXPECT_EQ(SpecOf(Range(9).Batch(2).Map(fn::OneHot(5))),
            "value: float32[?, 5]");
  EXPECT_EQ(SpecOf(OnImage(internal::StatefulRandom(0, 9, 1))),
            "image: int64[], label: int32[]");
}

TEST(ElementSpec, HasACallablesOutputsInPlaceOfItsInputs) {
  const ElementSpec output = {{"a", DType::kBool, {kUnknownDim}},
                              {"b", DType::kString}};
  EXPECT_EQ(SpecOf(OnImage(Callable({.output = output}))),
            "a: bool[4], b: string[], label: int32[]");
  EXPECT_EQ(SpecOf(Images().Batch(4).Map(Callable({.output = output}))),
            "a: bool[?], b: string[]");
}

TEST(Cardinality, OfARangeHoldsForAnyBounds) {
  EXPECT_EQ(Range(-3).cardinality(), 0);
  EXPECT_EQ(Range(2, 11, 3).cardinality(), 3);
  EXPECT_EQ(Range(10, 0, -3).cardinality(), 4);
  EXPECT_EQ(Range(INT64_MIN, INT64_MAX, INT64_MAX).cardinality(), 3);
  EXPECT_EQ(Range(INT64_MAX, INT64_MIN, INT64_MIN).cardinality(), 2);
}

TEST(Cardinality, IsCountedIn64Bits) {
  constexpr int64_t kMany = int64_t{1} << 40;
  const Dataset data = Range(kMany + 1);
  EXPECT_EQ(data.Batch(2).cardinality(), kMany / 2 + 1);
  EXPECT_EQ(data.Batch(2, {true}).Unbatch().cardinality(), kMany);
  EXPECT_EQ(data.Shard(4, 0).cardinality(), kMany / 4 + 1);
  EXPECT_EQ(data.Shard(4, 1).cardinality(), kMany / 4);
  EXPECT_EQ(data.Skip(1).Repeat(3).cardinality(), 3 * kMany);
  EXPECT_EQ(data.Take(INT64_MAX).GlobalShuffle().cardinality(), kMany + 1);
  EXPECT_EQ(data.Repeat(kMany).cardinality(), kUnknownCardinality);
}

TEST(Cardinality, MayBeEndlessOrUnknown) {
  const Dataset endless = Range(3).Repeat();
  EXPECT_EQ(endless.Batch(2).Skip(9).Shard(2, 1).cardinality(), kInfinite);
  EXPECT_EQ(endless.Take(7).cardinality(), 7);
  EXPECT_EQ(endless.Skip(-1).cardinality(), 0);
  EXPECT_EQ(endless.Repeat(0).cardinality(), 0);
  EXPECT_EQ(Range(0).Repeat().cardinality(), 0);
  EXPECT_EQ(OfUnknownLength().Batch(2).Take(5).cardinality(),
            kUnknownCardinality);
  EXPECT_EQ(OfUnknownLength().Take(0).cardinality(), 0);
}

TEST(Mistake, IsKeptWithItsStageThroughLaterOnes) {
  const Dataset data = Range(9).Take(5).Batch(0).Shard(0, 0).Repeat();
  EXPECT_EQ(data.status().message(),
            "stage 3, Batch(0): batch_size must be at least 1");
  EXPECT_TRUE(data.element_spec().empty());
  EXPECT_EQ(data.cardinality(), kUnknownCardinality);
  EXPECT_EQ(RunEpoch(data).status, data.status());
}

TEST(Mistake, InASource) {
  EXPECT_TRUE(IsRefused(Range(0, 5, 0), {"stage 1, Range", "step"}));
  EXPECT_TRUE(IsRefused(Range(INT64_MIN, INT64_MAX), {"fewer than 2^63"}));

  const Tensor three = Iota(DType::kInt8, {3});
  EXPECT_TRUE(IsRefused(FromTensorSlices({}), {"needs a field"}));
  EXPECT_TRUE(IsRefused(FromTensorSlices({{"a", three}, {"a", three}}),
                        {"two fields are named 'a'"}));
  EXPECT_TRUE(IsRefused(
      FromTensorSlices({{"a", three}, {"b", Iota(DType::kInt8, {4, 2})}}),
      {"first dimension", "a: int8[3]", "b: int8[4, 2]"}));
  EXPECT_TRUE(IsRefused(OneField(Iota(DType::kInt8, {})),
                        {"field 'x'", "is a scalar"}));

  const ElementSpec spec = {{"x"}};
  const ElementSpec open = {{"x", DType::kInt8, {kRaggedDim}}};
  EXPECT_TRUE(IsRefused(FromIndexed(spec, -1, ReadNothing), {"count"}));
  EXPECT_TRUE(IsRefused(FromIndexed(spec, 1, nullptr), {"reader is null"}));
  EXPECT_TRUE(IsRefused(FromIndexed(open, 1, ReadNothing), {"below -1"}));
  EXPECT_TRUE(IsRefused(FromGenerator(spec, nullptr), {"factory is null"}));
  EXPECT_TRUE(IsRefused(FromGenerator(open, [] { return nullptr; }),
                        {"stage 1, Generator", "below -1"}));
}

TEST(Mistake, InATensor) {
  std::vector<float> values(6);
  EXPECT_TRUE(IsRefused(OneField(Tensor::Borrow(values, {4, 2})),
                        {"field 'x'", "needs 8 float32 values", "are 6"}));
  EXPECT_TRUE(
      IsRefused(OneField(Tensor::Borrow(values, {-2, -3})), {"negative"}));
  EXPECT_TRUE(IsRefused(OneField(Tensor::Own<float>({}, {0, INT64_MAX})),
                        {"larger than 2^63"}));
  EXPECT_TRUE(Fails(Tensor::Iota(DType::kString, {2}),
                    absl::StatusCode::kInvalidArgument, {"int64 to string"}));
  EXPECT_TRUE(Fails(Tensor::Iota(DType::kInt8, {int64_t{1} << 60}),
                    absl::StatusCode::kResourceExhausted, {"1.0 EiB"}));
}

TEST(Mistake, InAStage) {
  const Dataset data = Range(9);
  EXPECT_TRUE(IsRefused(data.Batch(-2), {"Batch(-2)", "batch_size"}));
  EXPECT_TRUE(IsRefused(data.Batch(INT64_MAX, {true}), {"larger than 2^63"}));
  EXPECT_TRUE(IsRefused(data.Shuffle(0), {"Shuffle(0", "buffer_size"}));
  EXPECT_TRUE(IsRefused(data.Shard(0, 0), {"num_shards"}));
  EXPECT_TRUE(IsRefused(data.Shard(3, 3), {"index 3 of 3", "from 0 to 2"}));
  EXPECT_TRUE(IsRefused(data.Shard(3, -1), {"from 0 to 2"}));
  EXPECT_TRUE(IsRefused(data.Prefetch(-2), {"Prefetch(-2)", "buffer_size"}));
  EXPECT_TRUE(IsRefused(data.Unbatch(), {"Unbatch", "'value' is a scalar"}));
  EXPECT_TRUE(IsRefused(data.Map(fn::Add(1), {.num_parallel_calls = 0}),
                        {"num_parallel_calls", "got 0"}));
  EXPECT_TRUE(IsRefused(Images().Map(fn::Add(1), {.field = "lable"}),
                        {"'lable'", "did you mean 'label'"}));
}

TEST(Mistake, OfTooManyStages) {
  Dataset data = Range(9);
  for (int stages = 1; stages < 256; ++stages) data = data.Map(fn::Add(1));
  EXPECT_THAT(RunEpoch(data).ids, testing::Contains(255 + 8));
  EXPECT_TRUE(IsRefused(data.Take(1), {"at most 256 stages"}));
}

TEST(Mistake, OfAGlobalShuffleNamesWhatPreventsRandomAccess) {
  const Dataset data = Range(9).Batch(3);
  for (const Dataset& input :
       {data.Shuffle(2), data.Unbatch(), data.Repeat(), data.Map(Callable())}) {
    EXPECT_TRUE(IsRefused(input.Take(2).GlobalShuffle(),
                          {"stage 5, GlobalShuffle", "access, and stage 3,"}));
  }
  EXPECT_TRUE(IsRefused(OfUnknownLength().GlobalShuffle(), {"Generator"}));
}

TEST(Mistake, InArithmetic) {
  const Dataset flags = OneField(Iota(DType::kBool, {2}));
  const Dataset complex = OneField(Iota(DType::kComplex64, {2}));
  EXPECT_TRUE(IsRefused(flags.Map(fn::Add(1)), {"x: bool[]", "numbers"}));
  EXPECT_TRUE(IsRefused(Texts().Map(fn::Multiply(2)), {"x: string[]"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Multiply(0.5)), {"whole value, got 0.5"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Add(1e30)), {"whole value"}));
  EXPECT_TRUE(IsRefused(Texts().Map(fn::Cast(DType::kInt8)), {"cannot cast"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Cast(DType::kString)), {"cannot cast"}));
  EXPECT_TRUE(IsRefused(complex.Map(fn::Normalize({0}, {1}, DType::kFloat16)),
                        {"complex64"}));
  EXPECT_TRUE(IsRefused(complex.Map(internal::AssertGreater(0)), {"real"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Normalize({0}, {1, 0, 1})), {"not be 0"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Normalize({0, 0}, {1})), {"one has 2"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Normalize({}, {})), {"one has 0"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Normalize({0}, {1}, DType::kInt8)),
                        {"must be a float, got int8"}));
  EXPECT_TRUE(
      IsRefused(OnImage(internal::StatefulRandom(3, 3, 1)), {"minval"}));
}

TEST(Mistake, InAChangeOfShape) {
  EXPECT_TRUE(IsRefused(OnImage(fn::Reshape({5, -1})), {"the 72 values"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Reshape({0, -1})), {"does not fit"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Reshape({-1, -1})), {"one -1"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Reshape({-8, -9})), {"negative"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Transpose({1, 0})), {"the 3 axes"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::Transpose({0, 0, 1})), {"once"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::OneHot(0)), {"depth"}));
  EXPECT_TRUE(IsRefused(OnImage(fn::OneHot(INT64_MAX)), {"larger than 2^63"}));
  EXPECT_TRUE(IsRefused(Texts().Map(fn::OneHot(2)), {"integers"}));
}

TEST(Mistake, InACallable) {
  const Function negate = Function::OnValue<int32_t>(std::negate<int32_t>());
  EXPECT_TRUE(IsRefused(OnImage(negate), {"of int32", "image: uint8"}));
  EXPECT_TRUE(IsRefused(Images().Map(negate), {"name the field"}));
  EXPECT_TRUE(IsRefused(OnImage(Function::OnStack(nullptr)), {"is null"}));
  EXPECT_TRUE(IsRefused(OnImage(Callable({.save = [] { return ""; }})),
                        {"both save and restore"}));
  EXPECT_TRUE(IsRefused(
      Images().Map(Callable({.name = "blur"}), {.num_parallel_calls = 2}),
      {"Map(blur)", "needs a pure callable"}));
  EXPECT_TRUE(IsRefused(OnImage(Callable({.output = ElementSpec{{"label"}}})),
                        {"two fields are named 'label'"}));
  EXPECT_TRUE(IsRefused(OnImage(Callable({.output = ElementSpec()})),
                        {"needs a field"}));
  const ElementSpec open = {{"x", DType::kInt8, {2, kUnknownDim}}};
  EXPECT_TRUE(IsRefused(OnImage(Callable({.output = open})),
                        {"only its first dimension"}));
}

// Each stage's number and name after the rewrites.
std::vector<std::string> PlanOf(const Dataset& data,
                                OptimizeOptions options = {}) {
  options.switches["inject_prefetch"] = false;
  const auto plan = internal::Optimize(data.node().value(), options).value();
  std::vector<std::string> stages;
  for (const internal::Node* node : internal::Lineage(*plan.root)) {
    stages.push_back(
        internal::Concat(node->number(), " ", node->stage()->name()));
  }
  return stages;
}

TEST(Rewrites, RemoveOnlyStagesThatChangeNothing) {
  const Dataset idle = Range(9).Take(-1).Skip(0).Repeat(1).Shard(1, 0);
  EXPECT_THAT(PlanOf(idle.Prefetch(0).Map(internal::Identity()).Batch(2)),
              ElementsAre("1 Range", "8 Batch"));
  const Dataset busy = Range(9).Take(0).Skip(-1).Repeat(0).Shard(2, 0);
  EXPECT_EQ(PlanOf(busy.Prefetch().Batch(1).Shuffle(1)).size(), 8);
}

TEST(Rewrites, ParallelizeOnlyPureMaps) {
  const Dataset data = Range(9)
                           .Map(fn::Add(1))
                           .Map(internal::StatefulRandom(0, 9, 1))
                           .Map(Callable({.pure = true}))
                           .Map(Callable());
  EXPECT_THAT(PlanOf(data), ElementsAre("1 Range", "2 ParallelMap", "3 Map",
                                        "4 ParallelMap", "5 Map"));
}

TEST(Rewrites, AreSwitchedByNameAndSayWhatTheyDid) {
  const Dataset data = Range(9).Skip(0).Map(fn::Add(1));
  EXPECT_THAT(PlanOf(data, {.by_default = false}),
              ElementsAre("1 Range", "2 Skip", "3 Map"));
  EXPECT_THAT(PlanOf(data, {false, {{"noop_elimination", true}}}),
              ElementsAre("1 Range", "3 Map"));
  EXPECT_THAT(PlanOf(data, {true, {{"noop_elimination", false}}}),
              ElementsAre("1 Range", "2 Skip", "3 ParallelMap"));
  EXPECT_THAT(internal::Optimize(*data.node(), {}).value().changes,
              ElementsAre(HasSubstr("noop_elimination: stage 2, Skip(0) is"),
                          HasSubstr("map_parallelization: stage 3, Map"),
                          HasSubstr("map_vectorization"),
                          HasSubstr("inject_prefetch")));
  EXPECT_TRUE(Fails(internal::Optimize(*data.node(), {true, {{"noop", true}}}),
                    absl::StatusCode::kInvalidArgument,
                    {"rewrite 'noop'", "did you mean 'noop_elimination'"}));
}

}  // namespace
}  // namespace mirrorfeed::test
