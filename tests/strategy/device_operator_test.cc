// The device operator interface, with an operator that has nothing to do with
// images. It runs on the host back end, whose device memory the CPU can write.

#include "runtime/interface/rewrites/device_operator.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/rewrites/function_rewrites.h"
#include "tests/strategy/feed_fixture.h"

namespace mirrorfeed::internal {
namespace {

constexpr int64_t kUnluckyId = 13;

class Tripler final : public OperatorRunner {
 public:
  explicit Tripler(Stream& stream) : stream_(stream) {}

  absl::Status Enqueue(OperatorBatch& batch) override {
    for (size_t i = 0; i < batch.shares().size() && batch.IsWanted(i); ++i) {
      const OperatorShare share = batch.shares()[i];
      const auto* const in = reinterpret_cast<const int64_t*>(share.input);
      for (int64_t row = 0; row < share.rows; ++row) {
        if (in[row] == kUnluckyId) batch.Fail(i, row, DataLoss("unlucky"));
      }
      MF_RETURN_IF_ERROR(stream_.Call([share, in] {
        auto* const out = reinterpret_cast<int64_t*>(share.output);
        for (int64_t row = 0; row < share.padded_rows; ++row)
          out[row] = row < share.rows ? 3 * in[row] : 0;
      }));
    }
    return absl::OkStatus();
  }

 private:
  Stream& stream_;
};

class Tripling final : public DeviceOperator {
 public:
  std::string Describe() const override { return "is tripled on the device"; }

  std::optional<std::string> WarnOfBatchSize(int64_t rows) const override {
    return Concat("triples ", rows, " rows at once");
  }

  absl::StatusOr<std::unique_ptr<OperatorRunner>> Start(
      const OperatorContext& context) const override {
    return std::make_unique<Tripler>(context.stream);
  }
};

class TriplingFactory final : public DeviceOperatorFactory {
 public:
  std::optional<Request> request() const override {
    return Request{"triple", "it must be staged"};
  }
  absl::Status CheckAvailable(Device& /*device*/) const override {
    return absl::OkStatus();
  }

  absl::StatusOr<std::optional<OperatorSplit>> Split(
      MapStep /*step*/, const BoundMap& /*map*/, const FieldSpec& /*batch*/,
      std::span<const OwnedOp> /*later_ops*/) const override {
    return OperatorSplit{.on_host = {},
                         .on_device = std::make_shared<Tripling>()};
  }
};

class TriplingRewrites final : public FunctionRewrites {
 public:
  absl::StatusOr<NodePtr> FuseWithNext(const NodePtr& node,
                                       RewriteLog& /*changes*/) const override {
    return node;
  }
  absl::StatusOr<std::optional<Replacement>> PeelValueOps(
      MapStep /*step*/, const BoundMap& /*map*/,
      std::vector<OwnedOp>& /*ops*/) const override {
    return std::nullopt;
  }
  const DeviceOperatorFactory* device_operator() const override {
    static const TriplingFactory kFactory;
    return &kFactory;
  }
};

class DeviceOperators : public test::BackEndTest {
 protected:
  void SetUp() override { Use(test::BackEnd::kHost); }

  static Dataset Tripled(int64_t rows) {
    FunctionDef def = *fn::Multiply(3).def();
    def.maps_values = false;
    def.rewrites = std::make_shared<TriplingRewrites>();
    return test::IdRows(rows).Map(MakeFunction(std::move(def))).Batch(4);
  }

  static FeedOptions Staged() {
    FeedOptions options = {.remainder = Remainder::kPad};
    options.path = Path::kStaged;
    options.steps_per_slot = 2;
    return options;
  }
};

TEST_F(DeviceOperators, WriteEachReplicasTensorAndItsPadding) {
  test::Trainer trainer = MakeTrainer(2);
  ASSERT_OK_AND_ASSIGN(Feed feed,
                       trainer.strategy().Distribute(Tripled(7), Staged()));
  EXPECT_THAT(
      feed.plan().rewrites,
      testing::Contains("device_offload: field 'id' is tripled on the device"));
  EXPECT_THAT(feed.plan().warnings,
              testing::Contains("triples 8 rows at once"));
  ASSERT_OK_AND_ASSIGN(const test::SeenSteps steps, trainer.Epoch(feed));
  const std::vector<std::vector<test::Ids>> expected = {{{0, 3}, {6, 9}},
                                                        {{12, 15}, {18, 0}}};
  EXPECT_EQ(test::SharesOf(steps), expected);
}

TEST_F(DeviceOperators, FailTheStepOfABadRowAfterTheGoodSteps) {
  test::Trainer trainer = MakeTrainer(2);
  ASSERT_OK_AND_ASSIGN(Feed feed,
                       trainer.strategy().Distribute(Tripled(20), Staged()));
  EXPECT_TRUE(test::Fails(trainer.TakeEpoch(feed), absl::StatusCode::kDataLoss,
                          {"step 3", "unlucky"}));
  EXPECT_EQ(trainer.Finish().value().size(), 3);
}

TEST_F(DeviceOperators, LeaveTheWorkToTheCpuWithAWarningWhereTheyCannotRun) {
  test::Trainer trainer = MakeTrainer(2);
  ASSERT_OK_AND_ASSIGN(Feed feed, trainer.strategy().Distribute(Tripled(4)));
  EXPECT_THAT(
      feed.plan().warnings,
      testing::Contains(
          "triple asks for the GPU and runs on the CPU: it must be staged"));
  EXPECT_EQ(test::ValuesOf(trainer.Epoch(feed).value()),
            (test::Ids{0, 3, 6, 9}));
}

}  // namespace
}  // namespace mirrorfeed::internal
