// What happens to a share after the split: tiles, and functions.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/interface/access.h"
#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/functions/conformance.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

constexpr int64_t kCores = 4;

// Each value tells its place: row, then 5 by 3.
Dataset Grids(int64_t rows) {
  return FromTensorSlices(
      {{"x", Tensor::Iota(DType::kInt16, {rows, 5, 3}).value()}});
}

Ids ReadAsIds(const Replica& replica, const char* field) {
  const Tensor wide = replica.Read(field).value().Cast(DType::kInt64).value();
  return {wide.data<int64_t>(),
          wide.data<int64_t>() + wide.shape().value_count()};
}

// A replica's tensor of three axes, from its cores' tiles. -1 is a gap, and -2
// where cores disagree.
Ids Assemble(const Step& step, int replica, const Shape& shape) {
  Ids whole(shape.value_count(), -1);
  for (int core = 0; core < step.cores_per_replica(); ++core) {
    const std::optional<Tile> tile =
        step.replica(replica, core).TileOf("x").value();
    if (!tile) continue;
    EXPECT_EQ(step.replica(replica, core)["x"].shape(), tile->shape);
    const auto& [start, size] = *tile;
    for (int64_t i = 0;
         const int64_t value : ReadAsIds(step.replica(replica, core), "x")) {
      int64_t& place = whole.at(((start[0] + i / size[2] / size[1]) * shape[1] +
                                 start[1] + i / size[2] % size[1]) *
                                    shape[2] +
                                start[2] + i % size[2]);
      place = place == -1 || place == value ? value : -2;
      ++i;
    }
  }
  return whole;
}

TEST_P(FeedTest, TheTilesOfAllCoresMakeTheBatch) {
  const auto tiled = internal::Access::Make<MirroredStrategy>(
      MakeMirror({.replicas = 2, .threads = 2, .cores_per_replica = kCores}));
  const Dataset data = Grids(23)
                           .Shuffle(9, {.seed = 1})
                           .Map(fn::Cast(DType::kFloat32))
                           .Map(fn::Add(1))
                           .Batch(11);
  for (const Remainder remainder : {Remainder::kKeep, Remainder::kPad}) {
    for (const char* sharding :
         {"{replicated}", "/device:REPLICATED_CORE:3",
          "{devices=[4,1,1]2,0,3,1}", "{devices=[1,4,1]<=[4]}",
          "{devices=[1,1,4]<=[4]}", "{devices=[2,1,2]<=[2,2]T(1,0)}",
          "{devices=[1,2,1,2]0,3,1,2 last_tile_dim_replicate}"}) {
      SCOPED_TRACE(sharding);
      ASSERT_OK_AND_ASSIGN(
          Feed plain, MakeStrategy(2).Distribute(
                          data, {.remainder = remainder,
                                 .destinations = {{"x", Destination::kHost}}}));
      ASSERT_OK_AND_ASSIGN(
          Feed feed,
          tiled.Distribute(data, OnPath({.remainder = remainder,
                                         .shardings = {{"x", sharding}}})));
      int steps = 0;
      for (const Step& step : feed) {
        const Step expected = NextStep(plain);
        for (const int replica : {0, 1})
          EXPECT_EQ(
              Assemble(step, replica, expected.replica(replica)["x"].shape()),
              ReadAsIds(expected.replica(replica), "x"));
        ++steps;
      }
      EXPECT_EQ(steps, 3);
    }
  }
  std::set<int> devices;
  ASSERT_OK_AND_ASSIGN(Feed feed, tiled.Distribute(data, OnPath()));
  ASSERT_OK(tiled.Run(NextStep(feed),
                      [&](Replica& core) { devices.insert(core.device()); }));
  EXPECT_EQ(devices.size(), std::min<size_t>(devices_.size(), 8));
}

TEST_P(StreamedFeedTest, AFieldIsPlacedLikeTheOneThatItIsMadeFrom) {
  const auto strategy = internal::Access::Make<MirroredStrategy>(
      MakeMirror({.replicas = 1, .cores_per_replica = 2}));
  const Dataset lists = Range(1, 5)
                            .Map(internal::Arange())
                            .Rename({{"value", "list"}})
                            .Enumerate();
  ASSERT_OK_AND_ASSIGN(
      Feed feed,
      strategy.Distribute(
          lists.PaddedBatch(4, {.lengths = {"list"}}),
          OnPath({.shardings = {{"value", "{devices=[2,1]1,0}"},
                                {"*", "/device:REPLICATED_CORE:1"}}})));
  const Step step = NextStep(feed);
  EXPECT_EQ(Read(step.replica(0, 1), "list"), Ids({0, 0, 0, 0, 0, 1, 0, 0}));
  EXPECT_EQ(Read(step.replica(0, 0), "list_length"), Ids({3, 4}));
  EXPECT_EQ(Read(step.replica(0, 1).Slice(1, 2), "index"), Ids({1, 2}));
  EXPECT_TRUE(Fails(step.replica(0, 0).Field("index"),
                    absl::StatusCode::kInvalidArgument,
                    {"core 0 does not hold"}));
  EXPECT_TRUE(Fails(step.replica(0, 0).Slice(0, 1).Field("list"),
                    absl::StatusCode::kInvalidArgument, {"a slice has no"}));

  ASSERT_OK_AND_ASSIGN(
      Feed ragged,
      strategy.Distribute(
          lists.RaggedBatch(2),
          OnPath({.shardings = {
                      {"*", "{{maximal device=1}, {devices=[2]0,1}}"}}})));
  const Step flat = NextStep(ragged);
  EXPECT_EQ(Read(flat.replica(0, 1), "list.offsets"), Ids({0, 1, 3}));
  EXPECT_EQ(flat.replica(0, 0).TileOf("list.offsets").value(), std::nullopt);
  EXPECT_EQ(Read(flat.replica(0, 1), "index"), Ids({1}));
}

TEST_P(StreamedFeedTest, RefusesAPlacementThatCannotWork) {
  const auto strategy = internal::Access::Make<MirroredStrategy>(
      MakeMirror({.replicas = 1, .cores_per_replica = 2}));
  const auto refuses = [&](const std::string& field,
                           const std::string& sharding,
                           const std::string& words) {
    return Fails(
        strategy.Distribute(Grids(4).Batch(2),
                            OnPath({.shardings = {{field, sharding}}})),
        absl::StatusCode::kInvalidArgument, {"shardings", words});
  };
  EXPECT_TRUE(refuses("y", "{replicated}", "unknown field 'y'"));
  EXPECT_TRUE(
      refuses("x", "/device:REPLICATED_CORE:2", "cores_per_replica is 2"));
  EXPECT_TRUE(refuses("x", "{maximal device=2}", "cores_per_replica is 2"));
  EXPECT_TRUE(
      refuses("x", "{devices=[2]0,1}", "cuts 1 axes, but the tensor has 3"));
  EXPECT_TRUE(refuses("x", "core:1", "malformed"));
  EXPECT_TRUE(refuses("*", "{{replicated}, {replicated}}", "2 leaves"));
}

TEST_P(StreamedFeedTest, RunsFunctionsOnEachShareAfterTheSplit) {
  const Dataset rows =
      FromTensorSlices({{"id", Tensor::Iota(DType::kInt64, {7, 2}).value()}})
          .Batch(4);
  ASSERT_OK_AND_ASSIGN(
      const SeenSteps seen,
      MakeTrainer(2).Epoch(rows,
                           OnPath({.remainder = Remainder::kPad,
                                   .per_replica = {{fn::Transpose({1, 0})},
                                                   {fn::Add(100), "id"}}})));
  EXPECT_EQ(SharesOf(seen),
            std::vector<std::vector<Ids>>(
                {{{100, 102, 101, 103}, {104, 106, 105, 107}},
                 {{108, 110, 109, 111}, {112, 100, 113, 100}}}));

  ASSERT_OK_AND_ASSIGN(
      Feed feed, MakeStrategy(2).Distribute(
                     rows, OnPath({.per_replica = {{fn::Reshape({4})}}})));
  EXPECT_EQ(Read(NextStep(feed)), Iota(8));
  EXPECT_TRUE(Fails(feed.Next(), absl::StatusCode::kInvalidArgument,
                    {"step 1", "per-replica reshape"}));
  EXPECT_TRUE(Fails(
      MakeStrategy(2).Distribute(rows, {.per_replica = {{fn::Transpose({0})}}}),
      absl::StatusCode::kInvalidArgument, {"perm"}));
}

TEST_P(StreamedFeedTest, WidensFieldsOnTheDeviceToTheSameBytes) {
  const Dataset data = Grids(50)
                           .Enumerate()
                           .Map(fn::Add(3), {.field = "*"})
                           .Map(fn::Normalize({1, 2, 3}, {7}), {.field = "x"})
                           .Shuffle(9, {.seed = 1})
                           .Batch(8)
                           .Map(fn::Multiply(3), {.field = "*"});
  Trainer trainer = MakeTrainer(3);
  const FeedOptions options = {.remainder = Remainder::kPad,
                               .path = Path::kStaged};
  FeedOptions on_host = options;
  on_host.optimize.switches["device_offload"] = false;
  ASSERT_OK_AND_ASSIGN(const SeenSteps expected,
                       trainer.Epoch(data, on_host, "x"));
  ASSERT_OK_AND_ASSIGN(const SeenSteps seen, trainer.Epoch(data, options, "x"));
  EXPECT_EQ(BytesOf(seen), BytesOf(expected));
  EXPECT_EQ(seen[0].shares[0].dtype, DType::kFloat32);
  EXPECT_EQ(ValuesOf(trainer.Epoch(data, options, "index").value()),
            ValuesOf(trainer.Epoch(data, on_host, "index").value()));
  EXPECT_NE(trainer.strategy()
                .Explain(data, options)
                .value()
                .rewrites.back()
                .find("int16 is copied, not float32"),
            std::string::npos);
}

}  // namespace
}  // namespace mirrorfeed::test
