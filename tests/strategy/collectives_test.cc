#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/errors.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::ElementsAreArray;

// Workers, and the replicas of each.
using Crew = std::pair<int, int64_t>;

// One suite for every back end, and for replicas that have a device or share
// one.
class CollectiveTest
    : public BackEndTest,
      public testing::WithParamInterface<std::tuple<BackEnd, Crew>> {
 protected:
  void SetUp() override {
    Use(std::get<BackEnd>(GetParam()));
    if (IsSkipped() || HasFatalFailure()) return;
    if (cuda_ != nullptr && std::ssize(devices_) < crew().first)
      GTEST_SKIP() << "each worker needs a GPU";
  }

  static Crew crew() { return std::get<Crew>(GetParam()); }
  static int64_t all() { return crew().first * crew().second; }

  void OnAll(const std::function<void(const MirroredStrategy&)>& work,
             int64_t cores = 1) const {
    OnWorkers(crew().first,
              {.replicas = crew().second, .cores_per_replica = cores}, work);
  }
};

std::string CrewName(
    const testing::TestParamInfo<CollectiveTest::ParamType>& info) {
  const auto [back_end, crew] = info.param;
  return internal::Concat(NameOf(back_end), "_", crew.first, "x", crew.second);
}

INSTANTIATE_TEST_SUITE_P(
    , CollectiveTest,
    testing::Combine(testing::Values(BackEnd::kHost, BackEnd::kFakeCuda,
                                     BackEnd::kCuda),
                     testing::Values(Crew(1, 1), Crew(1, 2), Crew(1, 8),
                                     Crew(1, 19), Crew(2, 4), Crew(3, 3))),
    CrewName);

// Gives replica r of all workers row r of `rows`.
PerReplica Deal(const MirroredStrategy& strategy, const Tensor& rows) {
  PerReplica values =
      strategy.Allocate(rows.dtype(), rows.shape().Row()).value();
  Feed feed =
      strategy
          .Distribute(FromTensorSlices({{"x", rows}}).Batch(rows.shape()[0]))
          .value();
  EXPECT_OK(strategy.Run(NextStep(feed), [&](Replica& replica) {
    return replica.CopyTo("x", values[replica].bytes(),
                          values[replica].byte_size());
  }));
  EXPECT_OK(strategy.Synchronize());
  return values;
}

std::string BitsOf(const TensorView& tensor) {
  return {reinterpret_cast<const char*>(tensor.bytes()),
          static_cast<size_t>(tensor.byte_size())};
}

// Checks that every replica has the same bits.
Tensor Common(const MirroredStrategy& strategy, const PerReplica& values) {
  Tensor first = strategy.Read(values).value();
  for (int replica = 1; replica < strategy.replicas(); ++replica)
    EXPECT_EQ(BitsOf(strategy.Read(values, replica).value()), BitsOf(first));
  return first;
}

std::vector<double> Numbers(const MirroredStrategy& strategy,
                            const PerReplica& values) {
  const Tensor wide = Common(strategy, values).Cast(DType::kFloat64).value();
  return {wide.values<double>().begin(), wide.values<double>().end()};
}

// Replica r has {r % 3, 1, (r + 1) % 2}.
Tensor SmallRows(int64_t count, DType dtype) {
  Ids values;
  for (int64_t row = 0; row < count; ++row)
    values.insert(values.end(), {row % 3, 1, (row + 1) % 2});
  return Tensor::Own(values, {count, 3}).Cast(dtype).value();
}

TEST_P(CollectiveTest, ReduceEveryTypeInOneCall) {
  double thirds = 0;
  for (int64_t replica = 0; replica < all(); ++replica) thirds += replica % 3;
  const std::map<Reduction, std::vector<double>> expected = {
      {Reduction::kSum, {thirds, 1.0 * all(), std::ceil(all() / 2.0)}},
      {Reduction::kMin, {0, 1, all() > 1 ? 0.0 : 1}},
      {Reduction::kMax, {std::min<double>(all() - 1, 2), 1, 1}}};
  OnAll([&](const MirroredStrategy& strategy) {
    for (const auto& [reduction, numbers] : expected) {
      std::vector<PerReplica> values = {
          strategy.Allocate(DType::kFloat32, {0}).value()};
      using enum DType;
      for (const DType dtype :
           {kInt8, kUInt8, kInt32, kUInt32, kInt64, kUInt64, kFloat16,
            kBFloat16, kFloat32, kFloat32, kFloat64})
        values.push_back(Deal(strategy, SmallRows(all(), dtype)));
      ASSERT_OK(strategy.AllReduce(reduction, values));
      for (const PerReplica& each : std::span(values).subspan(1))
        EXPECT_EQ(Numbers(strategy, each), numbers)
            << each.tensors()[0].dtype();
    }
  });
}

TEST_P(CollectiveTest, TakeTheMeanOfALargeTensor) {
  const int64_t count = all() <= 8 ? 600'001 : 1001;
  const Tensor rows = Tensor::Iota(DType::kFloat64, {all(), count}).value();
  OnAll([&](const MirroredStrategy& strategy) {
    const PerReplica values = Deal(strategy, rows);
    ASSERT_OK(strategy.AllReduce(Reduction::kMean, {values}));
    std::vector<double> expected(count);
    std::iota(expected.begin(), expected.end(), count * (all() - 1) / 2.0);
    EXPECT_TRUE(Numbers(strategy, values) == expected);
  });
}

TEST_P(CollectiveTest, TakeAFloat16MeanWhoseSumWouldOverflow) {
  const Tensor rows = Tensor::Own(std::vector<float>(all(), 32768), {all(), 1})
                          .Cast(DType::kFloat16)
                          .value();
  OnAll([&](const MirroredStrategy& strategy) {
    const PerReplica values = Deal(strategy, rows);
    ASSERT_OK(strategy.AllReduce(Reduction::kMean, {values}));
    EXPECT_EQ(Numbers(strategy, values), std::vector<double>{32768});
  });
}

TEST_P(CollectiveTest, KeepComplexValuesWhole) {
  using Complex = std::complex<double>;
  const auto odd_nan = std::bit_cast<double>(0xFFF8'0000'0000'1234);
  std::vector<Complex> numbers;
  for (int64_t replica = 0; replica < all(); ++replica)
    numbers.insert(numbers.end(), {{-0.0, 1.0 * replica}, {odd_nan, 1}});
  const Tensor rows = Tensor::Own(numbers, {all(), 2});
  OnAll([&](const MirroredStrategy& strategy) {
    const PerReplica sent = Deal(strategy, rows);
    ASSERT_OK(strategy.Broadcast({sent}, all() - 1));
    EXPECT_EQ(BitsOf(Common(strategy, sent)),
              BitsOf(rows).substr((all() - 1) * 32));

    const PerReplica summed = Deal(strategy, rows);
    EXPECT_TRUE(Fails(strategy.AllReduce(Reduction::kMax, {summed}),
                      absl::StatusCode::kInvalidArgument,
                      {"complex128 has no order"}));
    ASSERT_OK(strategy.AllReduce(Reduction::kSum, {summed}));
    const Tensor sums = Common(strategy, summed);
    EXPECT_EQ(sums.data<Complex>()[0], Complex(0, all() * (all() - 1) / 2.0));
    EXPECT_TRUE(std::signbit(sums.data<Complex>()[0].real()));
    EXPECT_TRUE(std::isnan(sums.data<Complex>()[1].real()));
    EXPECT_EQ(sums.data<Complex>()[1].imag(), all());
  });
}

TEST_P(CollectiveTest, GatherUnevenAndEmptyShares) {
  const int64_t batch = 2 * all() + all() / 2;
  OnAll([&](const MirroredStrategy& strategy) {
    Feed feed = strategy.Distribute(IdRows(batch + 1).Batch(batch)).value();
    for (const Step& step : feed) {
      std::vector<TensorView> parts;
      ASSERT_OK(strategy.Run(
          step, [&](Replica& replica) { parts.push_back(replica["id"]); }));
      ASSERT_OK_AND_ASSIGN(const PerReplica whole, strategy.AllGather(parts));
      EXPECT_THAT(
          Numbers(strategy, whole),
          ElementsAreArray(Iota(step.global_rows(), step.index() * batch)));
    }
    EXPECT_EQ(feed.epoch(), 1);
  });
}

TEST_P(CollectiveTest, GatherIntoOneBufferStepAfterStep) {
  // The first replica has a row more.
  const int64_t batch = all() + 1;
  std::vector<int64_t> rows(all(), 1);
  rows[0] = 2;
  OnAll([&](const MirroredStrategy& strategy) {
    constexpr auto kRefused = absl::StatusCode::kInvalidArgument;
    const PerReplica whole = strategy.Allocate(DType::kInt64, {batch}).value();
    const PerReplica small = strategy.Allocate(DType::kInt64, {1}).value();
    Feed feed = strategy.Distribute(IdRows(2 * batch).Batch(batch)).value();
    for (const Step& step : feed) {
      std::vector<TensorView> parts;
      ASSERT_OK(strategy.Run(
          step, [&](Replica& replica) { parts.push_back(replica["id"]); }));
      EXPECT_TRUE(Fails(strategy.AllGatherInto(small, parts, rows), kRefused,
                        {"is to go into"}));
      EXPECT_TRUE(Fails(strategy.AllGatherInto(whole, parts, {}), kRefused,
                        {"`rows` must have"}));
      ASSERT_OK(strategy.AllGatherInto(whole, parts, rows));
      EXPECT_THAT(Numbers(strategy, whole),
                  ElementsAreArray(Iota(batch, step.index() * batch)));
    }
    EXPECT_EQ(feed.epoch(), 1);
  });
}

// Nothing waits until the end, so a missing wait between streams shows.
TEST_P(CollectiveTest, TrainAVariableOnMeansOverUnevenRows) {
  const int64_t rows = 20 * all() + 1;
  const Dataset data =
      FromTensorSlices({{"x", Tensor::Iota(DType::kFloat64, {rows}).value()}})
          .Batch(all());
  OnAll([&](const MirroredStrategy& strategy) {
    const double own = 1000.0 * (strategy.worker_index() + 1);
    const auto variable =
        MirroredVariable::Create(strategy, Tensor::Own(std::vector{own}, {1}))
            .value();
    const PerReplica sum = strategy.Allocate(DType::kFloat64, {1}).value();
    const PerReplica last = strategy.Allocate(DType::kFloat64, {1}).value();
    Feed feed = strategy.Distribute(data).value();
    double expected = 1000;
    for (const Step& step : feed) {
      const PerReplica& target = step.global_rows() == all() ? sum : last;
      ASSERT_OK(strategy.Run(step, [&](Replica& replica) {
        return replica.CopyTo("x", target[replica].bytes(), 8);
      }));
      ASSERT_OK(strategy.MeanOverRows(step, {target}));
      ASSERT_OK(variable.Add(-2, target));
      expected -= 2 * (step.index() * all() + (step.global_rows() - 1) / 2.0);
    }
    EXPECT_THAT(Numbers(strategy, last), ElementsAre(all() > 1 ? rows - 1 : 0));
    EXPECT_THAT(Numbers(strategy, variable.copies()), ElementsAre(expected));
    EXPECT_OK(variable.CheckIdentical());
  });
}

TEST_P(CollectiveTest, NoticeCopiesThatHaveDrifted) {
  OnAll([&](const MirroredStrategy& strategy) {
    const auto variable = MirroredVariable::Create(
                              strategy, Tensor::Own(std::vector<float>(3), {3}))
                              .value();
    ASSERT_OK(
        variable.Add(1, Deal(strategy, SmallRows(all(), DType::kFloat32))));
    EXPECT_EQ(
        variable.CheckIdentical(),
        all() == 1
            ? absl::OkStatus()
            : absl::DataLossError(
                  "the variable on replica 1 differs from that on replica 0"));
  });
}

TEST_P(CollectiveTest, KeepEachCoreApart) {
  const Dataset data =
      FromTensorSlices({{"x", Tensor::Iota(DType::kInt64, {all(), 2}).value()}})
          .Batch(all());
  OnAll(
      [&](const MirroredStrategy& strategy) {
        Feed feed =
            strategy
                .Distribute(data, {.shardings = {{"x", "{devices=[1,2]0,1}"}}})
                .value();
        const PerReplica sums = strategy.Allocate(DType::kInt64, {}).value();
        ASSERT_OK(strategy.Run(NextStep(feed), [&](Replica& core) {
          return core.CopyTo("x", sums[core].bytes(), 8);
        }));
        ASSERT_OK(strategy.AllReduce(Reduction::kSum, {sums}));
        for (const int core : {0, 1})
          EXPECT_THAT(strategy.Read(sums, strategy.replicas() - 1, core)
                          .value()
                          .values<int64_t>()[0],
                      all() * (all() - 1 + core));
      },
      /*cores=*/2);
}

TEST_P(CollectiveTest, RefuseWhatCannotWorkAndGoOn) {
  OnAll([&](const MirroredStrategy& strategy) {
    const auto zeros = [&](DType dtype) {
      return strategy.Allocate(dtype, {2}).value();
    };
    const auto refused = [](const absl::Status& status,
                            const std::string& words) {
      return Fails(status, absl::StatusCode::kInvalidArgument, {words});
    };
    const PerReplica floats = zeros(DType::kFloat32);
    EXPECT_TRUE(refused(
        strategy.AllReduce(Reduction::kSum, {floats, zeros(DType::kInt16)}),
        "tensor 1: NCCL cannot reduce int16"));
    EXPECT_TRUE(refused(
        strategy.AllReduce(Reduction::kMax, {zeros(DType::kBool)}), "bool"));
    EXPECT_TRUE(
        refused(strategy.AllReduce(Reduction::kMean, {zeros(DType::kInt32)}),
                "a mean needs floats"));
    EXPECT_TRUE(
        refused(strategy.Broadcast({floats}, all()), "the root must be"));
    EXPECT_TRUE(
        refused(strategy.Broadcast({PerReplica({})}), "a tensor for each"));
    EXPECT_TRUE(
        refused(strategy.Allocate(DType::kString, {1}).status(), "numbers"));
    EXPECT_TRUE(refused(strategy.AllGather({}).status(), "parts"));
    if (std::vector<MutableTensorView> uneven = floats.tensors();
        uneven.size() > 1) {
      uneven[1] = {DType::kFloat32, {1}, uneven[1].bytes()};
      EXPECT_TRUE(
          refused(strategy.AllReduce(Reduction::kSum, {PerReplica(uneven)}),
                  "replica 1 has float32[1], but replica 0 has float32[2]"));
    }
    EXPECT_OK(strategy.Broadcast({floats, zeros(DType::kInt16)}));
    EXPECT_THAT(Numbers(strategy, floats), Each(0));
  });
}

}  // namespace
}  // namespace mirrorfeed::test
