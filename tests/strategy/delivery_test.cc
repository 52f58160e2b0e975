// Which rows reach which replica, and that their bytes are right.

#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "devices/interface/host_device.h"
#include "strategy/interface/create_strategy.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/sorted.h"

namespace mirrorfeed::test {
namespace {

using Shares = std::vector<std::vector<Ids>>;
using enum absl::StatusCode;

// Any bit pattern: among floats, that has NaNs with payloads and subnormals.
Tensor RandomBits(DType dtype, const Shape& shape) {
  std::mt19937 random(1);
  const unsigned mask = dtype == DType::kBool ? 1 : 0xFF;
  return Tensor::Create(dtype, shape,
                        [&](const MutableTensorView& out) {
                          for (int64_t i = 0; i < out.byte_size(); ++i) {
                            out.bytes()[i] =
                                static_cast<std::byte>(random() & mask);
                          }
                          return absl::OkStatus();
                        })
      .value();
}

std::string RowsOf(const Tensor& tensor, const Ids& rows) {
  const int64_t row_bytes = tensor.byte_size() / tensor.shape()[0];
  std::string bytes;
  for (const int64_t row : rows) {
    bytes.append(
        reinterpret_cast<const char*>(tensor.bytes()) + row * row_bytes,
        row_bytes);
  }
  return bytes;
}

// Slices of "id" and "x".
Dataset WithIds(const Tensor& x) {
  const int64_t rows = x.shape()[0];
  return FromTensorSlices({{"id", Tensor::Own(Iota(rows), {rows})}, {"x", x}});
}

// The kernel is told its rows as a progression, a list or a permutation.
std::vector<Dataset> InEveryOrder(const Dataset& rows) {
  return {rows, rows.Shard(3, 1), rows.Shuffle(16, {1, true}),
          rows.GlobalShuffle({2, true}),
          rows.Skip(3).GlobalShuffle({3, true}).Shard(2, 1).Repeat(2)};
}

// Deals the rows out like cards, and then gives each replica a run that long.
Shares NaiveSplit(int64_t rows, int64_t batch, int64_t replicas,
                  Remainder remainder) {
  Shares steps;
  for (int64_t next = 0; next < rows;) {
    const int64_t count = std::min(batch, rows - next);
    if (remainder == Remainder::kDrop && count < batch) break;
    std::vector<Ids>& shares = steps.emplace_back(replicas);
    for (int64_t i = 0; i < count; ++i) shares[i % replicas].push_back(0);
    for (Ids& share : shares) {
      for (int64_t& id : share) id = next++;
      while (remainder == Remainder::kPad &&
             std::ssize(share) * replicas < batch) {
        share.push_back(0);
      }
    }
  }
  return steps;
}

TEST_P(FeedTest, TakesThePathThatWasAskedFor) {
  ASSERT_OK_AND_ASSIGN(const Feed feed, MakeStrategy(2).Distribute(
                                            IdRows(8).Batch(4), OnPath()));
  RoutePath expected =
      path() == Path::kStaged ? RoutePath::kStaged : RoutePath::kResident;
  if (path() == Path::kAuto && back_end() == BackEnd::kHost) {
    expected = RoutePath::kInPlace;
  }
  EXPECT_EQ(feed.plan().routes[0].path, expected);
}

TEST_P(FeedTest, KeepsDropsOrPadsAShortBatch) {
  Trainer trainer = MakeTrainer(3);
  const auto split = [&](Remainder remainder) {
    return SharesOf(
        trainer.Epoch(IdRows(8).Skip(1).Batch(5), OnPath({remainder})).value());
  };
  EXPECT_EQ(split(Remainder::kKeep),
            Shares({{{1, 2}, {3, 4}, {5}}, {{6}, {7}, {}}}));
  EXPECT_EQ(split(Remainder::kDrop), Shares({{{1, 2}, {3, 4}, {5}}}));
  EXPECT_EQ(split(Remainder::kPad),
            Shares({{{1, 2}, {3, 4}, {5, 0}}, {{6, 0}, {7, 0}, {0, 0}}}));
}

TEST_P(FeedTest, SplitsAmongAnyNumberOfReplicas) {
  for (const int replicas : {1, 2, 3, 8, 11}) {
    Trainer trainer = MakeTrainer(replicas);
    for (const Remainder remainder :
         {Remainder::kKeep, Remainder::kDrop, Remainder::kPad}) {
      for (const int batch : {1, 7, 24, 100}) {
        // With two slots, padding falls where real rows have been.
        ASSERT_OK_AND_ASSIGN(
            const SeenSteps seen,
            trainer.Epoch(IdRows(73).Batch(batch),
                          OnPath({.remainder = remainder, .slots = 2})));
        ASSERT_EQ(SharesOf(seen), NaiveSplit(73, batch, replicas, remainder))
            << replicas << " replicas, batch " << batch << ", remainder "
            << static_cast<int>(remainder);
      }
    }
  }
}

TEST_P(FeedTest, TellsEmptyReplicasTheGlobalCount) {
  ASSERT_OK_AND_ASSIGN(const SeenSteps seen,
                       MakeTrainer(8).Epoch(IdRows(65).Batch(64), OnPath()));
  ASSERT_EQ(seen.size(), 2);
  double mean = 0;
  for (int replica = 0; replica < 8; ++replica) {
    const SeenShare& share = seen[1].shares.at(replica);
    EXPECT_EQ(share.global_rows, 1);
    EXPECT_EQ(share.rows, replica == 0 ? 1 : 0);
    EXPECT_EQ(share.shape, Shape({share.rows}));
    for (const double value : share.values()) mean += value / share.global_rows;
  }
  EXPECT_EQ(mean, 64);
}

TEST_P(FeedTest, PaddingDoesNotCountAsRows) {
  for (const int replicas : {1, 2, 8}) {
    ASSERT_OK_AND_ASSIGN(const SeenSteps seen,
                         MakeTrainer(replicas).Epoch(
                             IdRows(21).Batch(8), OnPath({Remainder::kPad})));
    EXPECT_EQ(ValuesOf(seen), Iota(21));
    EXPECT_EQ(seen.back().shares.back().global_rows, 5);
  }
}

TEST_P(FeedTest, DropsShortBatchesInTheMiddleToo) {
  ASSERT_OK_AND_ASSIGN(const SeenSteps seen,
                       MakeTrainer(2).Epoch(IdRows(5).Batch(2).Repeat(2),
                                            OnPath({Remainder::kDrop})));
  EXPECT_EQ(ValuesOf(seen), Ids({0, 1, 2, 3, 0, 1, 2, 3}));
}

TEST_P(FeedTest, DeliversEveryDTypeBitForBit) {
  Trainer trainer = MakeTrainer(3);
  for (int i = 0; i < static_cast<int>(DType::kString); ++i) {
    const auto dtype = static_cast<DType>(i);
    // Rows of these sizes are moved in words of every width.
    for (const int64_t columns : {1, 3, 16}) {
      const Tensor x = RandomBits(dtype, {37, columns});
      const Dataset data = WithIds(x).Shuffle(37, {.seed = 5}).Batch(10);
      ASSERT_OK_AND_ASSIGN(const SeenSteps ids, trainer.Epoch(data, OnPath()));
      ASSERT_OK_AND_ASSIGN(const SeenSteps seen,
                           trainer.Epoch(data, OnPath(), "x"));
      ASSERT_EQ(Sorted(ValuesOf(ids)), Iota(37));
      EXPECT_EQ(seen[0].shares[0].dtype, dtype);
      EXPECT_EQ(seen[0].shares[0].shape, Shape({4, columns}));
      EXPECT_TRUE(BytesOf(seen) == RowsOf(x, ValuesOf(ids)))
          << dtype << " in " << columns << " columns";
    }
  }
}

TEST_P(FeedTest, KeepsTheNaNsAndNegativeZerosOfComplex128) {
  const auto signalling = std::bit_cast<double>(uint64_t{0x7FF0000000000123});
  const auto negative = std::bit_cast<double>(uint64_t{0xFFF8000000000456});
  const Tensor x = Tensor::Own<std::complex<double>>(
      {{signalling, -0.0}, {-0.0, negative}, {0.0, -HUGE_VAL}, {5e-324, NAN}},
      {4});
  ASSERT_OK_AND_ASSIGN(
      const SeenSteps seen,
      MakeTrainer(2).Epoch(WithIds(x).Batch(3), OnPath(), "x"));
  EXPECT_EQ(BytesOf(seen), RowsOf(x, Iota(4)));
}

TEST_P(FeedTest, DeliversRowsOfOddSizesInEveryOrder) {
  Trainer trainer = MakeTrainer(3);
  // Around the 1,024 units that a block of the kernel moves.
  for (const int64_t columns : {7, 1023, 1025, 2051}) {
    const Tensor x = RandomBits(DType::kUInt8, {53, columns});
    for (const Dataset& rows : InEveryOrder(WithIds(x))) {
      ASSERT_OK_AND_ASSIGN(const SeenSteps ids,
                           MakeTrainer(1).Epoch(rows.Batch(1), {}));
      ASSERT_OK_AND_ASSIGN(const SeenSteps seen,
                           trainer.Epoch(rows.Batch(11), OnPath(), "x"));
      EXPECT_TRUE(BytesOf(seen) == RowsOf(x, ValuesOf(ids))) << columns;
    }
  }
}

TEST_P(FeedTest, NormalisesEachChannel) {
  const Tensor x = RandomBits(DType::kUInt8, {20, 5, 3});
  const std::array mean = {123.7F, 116.3F, 103.5F};
  const std::array deviation = {58.4F, 57.1F, 57.4F};
  std::vector<float> expected;
  for (const uint8_t value : x.values<uint8_t>()) {
    const size_t channel = expected.size() % 3;
    expected.push_back((value - mean[channel]) / deviation[channel]);
  }
  const Function normalize = fn::Normalize(
      {mean.begin(), mean.end()}, {deviation.begin(), deviation.end()});
  ASSERT_OK_AND_ASSIGN(
      const SeenSteps seen,
      MakeTrainer(3).Epoch(FromTensorSlices({{"x", x}}).Map(normalize).Batch(7),
                           OnPath(), "x"));
  EXPECT_TRUE(BytesOf(seen) ==
              RowsOf(Tensor::Borrow(expected, x.shape()), Iota(20)));
}

TEST_P(FeedTest, FusedFunctionsGiveTheStagedBytes) {
  struct Case {
    DType from;
    std::vector<Function> functions;
  };
  const std::vector<Case> cases = {
      {DType::kUInt8, {fn::Cast(DType::kFloat32)}},
      {DType::kUInt8, {fn::Normalize({1, 2, 3}, {3, 7, 9}, DType::kBFloat16)}},
      {DType::kInt16, {fn::Normalize({0.1}, {0.3}, DType::kFloat64)}},
      {DType::kFloat32, {fn::Normalize({0.1}, {3}, DType::kFloat16)}},
      {DType::kFloat32, {fn::Cast(DType::kInt8)}},
      {DType::kFloat32, {fn::Clip(-0.5, 1e9)}},
      {DType::kInt16,
       {fn::Clip(int64_t{-9}, std::nullopt), fn::Cast(DType::kBFloat16),
        fn::Clip(std::nullopt, 999.0)}},
      {DType::kFloat64, {fn::Cast(DType::kFloat16), fn::Cast(DType::kBool)}},
      {DType::kComplex128, {fn::Cast(DType::kComplex64), fn::Multiply(0.3)}},
      {DType::kInt64,
       {fn::Cast(DType::kFloat32), fn::Multiply(0.1), fn::Add(1e17),
        fn::Cast(DType::kComplex128)}}};
  Trainer trainer = MakeTrainer(3);
  const FeedOptions options = OnPath({Remainder::kPad});
  for (size_t i = 0; i < cases.size(); ++i) {
    const Tensor x = RandomBits(cases[i].from, {41, 37, 3});
    const auto mapped = [&](Dataset data) {
      for (const Function& function : cases[i].functions) {
        data = data.Map(function);
      }
      return data;
    };
    for (const Dataset& rows : InEveryOrder(FromTensorSlices({{"x", x}}))) {
      ASSERT_OK_AND_ASSIGN(
          const SeenSteps staged,
          trainer.Epoch(mapped(rows).Batch(32),
                        {.remainder = Remainder::kPad, .path = Path::kStaged},
                        "x"));
      ASSERT_OK_AND_ASSIGN(const SeenSteps after_batch,
                           trainer.Epoch(mapped(rows.Batch(32)), options, "x"));
      ASSERT_OK_AND_ASSIGN(const SeenSteps before_batch,
                           trainer.Epoch(mapped(rows).Batch(32), options, "x"));
      EXPECT_TRUE(BytesOf(after_batch) == BytesOf(staged)) << "case " << i;
      EXPECT_TRUE(BytesOf(before_batch) == BytesOf(staged)) << "case " << i;
    }
  }
}

TEST_P(FeedTest, DeliversBatchesThatWereThemselvesReordered) {
  Trainer trainer = MakeTrainer(3);
  Trainer host(
      internal::CreateStrategyState({}, {internal::MakeHostDevice()}).value());
  for (const Dataset& rows : InEveryOrder(IdRows(90))) {
    const Dataset batches = rows.Batch(4).Map(fn::Add(1));
    for (const Dataset& data :
         {batches.Shuffle(5, {.seed = 4}), batches.Shard(2, 1).Repeat(2),
          batches.Shuffle(99, {4, true}).Map(fn::Add(1)).Skip(1)}) {
      ASSERT_OK_AND_ASSIGN(const SeenSteps expected, host.Epoch(data, {}));
      ASSERT_OK_AND_ASSIGN(const SeenSteps seen, trainer.Epoch(data, OnPath()));
      EXPECT_EQ(BatchesOf(seen), BatchesOf(expected));
    }
  }
}

TEST_P(FeedTest, DeliversAFieldThatLiesBetweenStackedOnes) {
  const Tensor other = Tensor::Own(Ids(50, -1), {50});
  const Dataset data =
      FromTensorSlices(
          {{"a", other}, {"x", Tensor::Own(Iota(50), {50})}, {"b", other}})
          .Map(fn::Stack({"a", "b"}, "c"))
          .Batch(50);
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(3).Distribute(data, OnPath()));
  ASSERT_OK_AND_ASSIGN(const std::optional<Step> step, feed.Next());
  EXPECT_EQ(Read(*step, "x"), Iota(50));
  EXPECT_EQ(Read(*step, "c"), Ids(100, -1));
}

TEST_P(FeedTest, MixesAResidentFieldWithOneThatACallableMakes) {
  const Dataset data =
      WithIds(Tensor::Own(Iota(50), {50}))
          .Map(Function::OnValue<int64_t>([](int64_t x) { return x + 100; },
                                          {.pure = true}),
               {.field = "x"})
          .GlobalShuffle({.seed = 1})
          .Batch(8);
  ASSERT_OK_AND_ASSIGN(Feed feed, MakeStrategy(3).Distribute(data, OnPath()));
  Ids all;
  for (const Step& step : feed) {
    Ids ids = Read(step);
    all.insert(all.end(), ids.begin(), ids.end());
    for (int64_t& id : ids) id += 100;
    EXPECT_EQ(Read(step, "x"), ids);
  }
  EXPECT_EQ(Sorted(all), Iota(50));
}

TEST_P(FeedTest, DeliversRowsWithNoValues) {
  ASSERT_OK_AND_ASSIGN(
      const SeenSteps seen,
      MakeTrainer(2).Epoch(WithIds(RandomBits(DType::kInt8, {5, 0})).Batch(5),
                           OnPath(), "x"));
  ASSERT_EQ(seen.size(), 1);
  EXPECT_EQ(seen[0].shares[0].shape, Shape({3, 0}));
}

TEST_P(FeedTest, SendsEachFieldToItsDestination) {
  const Dataset data =
      FromTensorSlices(
          {{"device", Tensor::Own(Iota(3, 10), {3})},
           {"host", Tensor::Own(Iota(3, 20), {3})},
           {"both", Tensor::Own(Iota(3, 30), {3})},
           {"text",
            Tensor::Own(std::vector<std::string>{"a", "", "three"}, {3})}})
          .Batch(4);
  ASSERT_OK_AND_ASSIGN(
      Feed feed,
      MakeStrategy(2).Distribute(
          data, OnPath({.remainder = Remainder::kPad,
                        .destinations = {{"host", Destination::kHost},
                                         {"both", Destination::kBoth}}})));
  const Step step = NextStep(feed);
  const Replica last = step.replica(1);
  // These need no wait.
  EXPECT_EQ(last["host"].data<int64_t>()[0], 22);
  EXPECT_EQ(last.HostField("host").value().bytes(), last["host"].bytes());
  EXPECT_EQ(last.HostField("both").value().data<int64_t>()[0], 32);
  EXPECT_EQ(last["text"].data<std::string_view>()[0], "three");
  EXPECT_EQ(last["text"].data<std::string_view>()[1], "");
  EXPECT_EQ(step.replica(0).Read("text").value().data<std::string_view>()[0],
            "a");

  EXPECT_EQ(Read(step, "device"), Ids({10, 11, 12, 0}));
  EXPECT_EQ(Read(step, "host"), Ids({20, 21, 22, 0}));
  EXPECT_EQ(Read(step, "both"), Ids({30, 31, 32, 0}));
  EXPECT_TRUE(Fails(last.HostField("device"), kInvalidArgument,
                    {"'device'", "destinations"}));
  EXPECT_TRUE(Fails(last.CopyTo("host", nullptr, 16), kInvalidArgument,
                    {"only to the host"}));
}

TEST_P(StreamedFeedTest, AMapAfterBatchSeesTheGlobalBatch) {
  const Function reverse = Function::OnElement(
      [](const ElementView& in, const ElementWriter& out) {
        const auto ids = in["id"].values<int64_t>();
        std::copy(ids.rbegin(), ids.rend(), out["id"].data<int64_t>());
        return absl::OkStatus();
      },
      {.pure = true});
  for (const int replicas : {1, 3}) {
    ASSERT_OK_AND_ASSIGN(
        const SeenSteps seen,
        MakeTrainer(replicas).Epoch(IdRows(7).Batch(5).Map(reverse),
                                    OnPath({Remainder::kPad})));
    EXPECT_EQ(ValuesOf(seen), Ids({4, 3, 2, 1, 0, 6, 5}));
  }
}

TEST_P(StreamedFeedTest, DeliversWholeElementsThatAreNoBatches) {
  ASSERT_OK_AND_ASSIGN(
      const SeenSteps seen,
      MakeTrainer(1).Epoch(IdRows(3), OnPath({.whole_elements = true})));
  EXPECT_EQ(SharesOf(seen), Shares({{{0}}, {{1}}, {{2}}}));
  EXPECT_EQ(seen[0].shares[0].shape, Shape());
}

TEST_P(FeedTest, RefusesWhatItCannotDeliver) {
  const MirroredStrategy strategy = MakeStrategy(2);
  const auto refuses = [&](const Dataset& data, const FeedOptions& options,
                           const std::string& words) {
    return Fails(strategy.Distribute(data, options), kInvalidArgument, {words});
  };
  const Dataset batches = IdRows(8).Batch(4);
  const Dataset texts = FromTensorSlices(
      {{"text", Tensor::Own(std::vector<std::string>{"a"}, {1})}});
  EXPECT_TRUE(refuses(IdRows(8).Batch(0), OnPath(), "stage 2"));
  EXPECT_TRUE(refuses(IdRows(8), OnPath(), "add a batch stage"));
  EXPECT_TRUE(refuses(FromTensorSlices({{"x", Tensor::Own(Iota(8), {2, 4})}}),
                      OnPath({Remainder::kPad}), "needs a batch stage"));
  EXPECT_TRUE(refuses(IdRows(3).Batch(4).Repeat(), OnPath({Remainder::kDrop}),
                      "no step would ever come"));
  EXPECT_TRUE(refuses(batches, OnPath({.slots = 0}), "slots must be"));
  EXPECT_TRUE(
      refuses(batches, OnPath({.steps_per_slot = 0}), "steps_per_slot"));
  EXPECT_TRUE(
      refuses(batches, OnPath({.steps_per_epoch = 0}), "steps_per_epoch"));
  EXPECT_TRUE(
      refuses(batches, OnPath({.resident_budget = -2}), "resident_budget"));
  EXPECT_TRUE(
      refuses(batches, OnPath({.whole_elements = true}), "one replica"));
  EXPECT_TRUE(refuses(batches,
                      OnPath({.destinations = {{"di", Destination::kHost}}}),
                      "did you mean 'id'"));
  EXPECT_TRUE(refuses(texts.Batch(1).RaggedBatch(1),
                      OnPath({.destinations = {{"text", Destination::kBoth}}}),
                      "ragged lists of strings"));
  EXPECT_TRUE(refuses(Range(8).Batch(4), {.path = Path::kResident},
                      "not plain batches of tensor slices"));
}

}  // namespace
}  // namespace mirrorfeed::test
