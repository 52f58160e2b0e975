// Replicas share the rows of dynamic batches by their cost.

#include <algorithm>
#include <cstdint>
#include <functional>
#include <iterator>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/access.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mirrorfeed/mirrorfeed.h"
#include "runtime/interface/functions/conformance.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/support/sorted.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

constexpr int64_t kLongestList = 200;
constexpr int64_t kListCount = 600;

// Most are short, and some are long.
int64_t LengthOfList(int64_t id) {
  return 1 + id * id * 7919 % (id % 4 == 0 ? kLongestList : 20);
}

Dataset ListsByBudget(const Dataset& ids) {
  const auto add_length = [](const ElementView& in, const ElementWriter& out) {
    const int64_t id = out["id"].data<int64_t>()[0] =
        in["id"].data<int64_t>()[0];
    out["tokens"].data<int64_t>()[0] = LengthOfList(id);
    return absl::OkStatus();
  };
  return ids
      .Map(Function::OnElement(
          add_length,
          {.output = {{{"id", DType::kInt64}, {"tokens", DType::kInt64}}},
           .pure = true}))
      .Map(internal::Arange(), {"tokens"})
      .DynamicBatch({.max_tokens = 4000})
      .Map(fn::Add(1), {"tokens"});
}

// By step, then replica: the ids.
using DealtSteps = std::vector<std::vector<Ids>>;

int64_t TokensOfLists(const Ids& ids) {
  return std::transform_reduce(ids.begin(), ids.end(), int64_t{0}, std::plus(),
                               LengthOfList);
}

// Adds the feed's replicas to those that `steps` has.
void AddShares(Feed& feed, DealtSteps& steps) {
  for (size_t index = 0; const Step& step : feed) {
    steps.resize(std::max(steps.size(), index + 1));
    for (int replica = 0; replica < step.replicas(); ++replica) {
      const Replica own = step.replica(replica);
      const Ids& ids = steps[index].emplace_back(Read(own));
      EXPECT_EQ(own.rows(), std::ssize(ids));
      Ids tokens;
      for (const int64_t id : ids)
        std::ranges::copy(Iota(LengthOfList(id), 1),
                          std::back_inserter(tokens));
      EXPECT_EQ(Read(own, "tokens"), tokens);
    }
    ++index;
  }
  EXPECT_OK(feed.status());
}

// Returns each step's ids, in order. Only the last batch, which makes so many
// steps, may have too few rows to even out the shares.
std::vector<Ids> CheckBalance(const DealtSteps& steps, size_t last_steps = 1) {
  std::vector<Ids> batches;
  for (const std::vector<Ids>& shares : steps) {
    Ids all;
    Ids tokens;
    for (const Ids& ids : shares) {
      all.insert(all.end(), ids.begin(), ids.end());
      tokens.push_back(TokensOfLists(ids));
    }
    batches.push_back(Sorted(all));
    const auto [least, most] = std::ranges::minmax(tokens);
    EXPECT_LE(most - least,
              batches.size() + last_steps > steps.size() ? kLongestList : 20);
  }
  return batches;
}

class SharesByCostTest : public BackEndTest,
                         public testing::WithParamInterface<BackEnd> {
 protected:
  void SetUp() override { Use(GetParam()); }

  MirroredStrategy WorkerOf(int workers, int index, int replicas) const {
    return internal::Access::Make<MirroredStrategy>(MakeMirror(
        {.replicas = replicas, .workers = workers, .worker_index = index}));
  }

  DealtSteps Deal(int workers, int replicas) const {
    DealtSteps steps;
    for (int index = 0; index < workers; ++index) {
      Feed feed = WorkerOf(workers, index, replicas).Distribute(data_).value();
      AddShares(feed, steps);
    }
    return steps;
  }

  const Dataset data_ = ListsByBudget(IdRows(kListCount));
};

INSTANTIATE_TEST_SUITE_P(, SharesByCostTest,
                         testing::Values(BackEnd::kHost, BackEnd::kFakeCuda),
                         [](const auto& info) { return NameOf(info.param); });

TEST_P(SharesByCostTest, AnyReplicasShareTheSameBatchesNearlyEqually) {
  const std::vector<Ids> batches = CheckBalance(Deal(1, 1));
  ASSERT_GT(batches.size(), 3U);
  for (const auto& [workers, replicas] : {std::pair(1, 4), {3, 1}, {2, 4}})
    EXPECT_EQ(CheckBalance(Deal(workers, replicas)), batches);
  EXPECT_EQ(Deal(2, 3), Deal(1, 6));
}

TEST_P(SharesByCostTest, TheRewriterGivesAWorkerTheSameShares) {
  DealtSteps steps;
  for (const int index : {0, 1}) {
    const Dataset own = AutoShardRewriter(AutoShardPolicy::kData, 2, index, 3)
                            .Apply(data_)
                            .value();
    Feed feed = MakeStrategy(3).Distribute(own).value();
    AddShares(feed, steps);
  }
  EXPECT_EQ(steps, Deal(2, 3));
}

TEST_P(SharesByCostTest, StepsThatAreCutFromABatchDoNotDependOnReplicas) {
  const Dataset data = ListsByBudget(IdRows(2 * kListCount).ShardHint());
  const auto start = [&](int replicas, const std::optional<Position>& place) {
    return WorkerOf(2, 0, replicas)
        .Distribute(data,
                    {.auto_shard = AutoShardPolicy::kHint, .start = place})
        .value();
  };
  Feed saver = start(2, std::nullopt);
  // In the middle of a batch.
  Feed restored = start(3, NextStep(saver).position());
  DealtSteps expected;
  DealtSteps steps;
  AddShares(saver, expected);
  AddShares(restored, steps);
  const std::vector<Ids> batches = CheckBalance(steps, 2);
  EXPECT_EQ(batches, CheckBalance(expected, 2));
  EXPECT_NEAR(TokensOfLists(batches[1]), TokensOfLists(batches[2]), 20);
}

TEST_P(SharesByCostTest, TokensAreCountedInUnevenShares) {
  const std::vector<Ids> batches = CheckBalance(Deal(1, 1));
  const auto check = [&](const MirroredStrategy& strategy) {
    Feed feed = strategy
                    .Distribute(data_, {.cu_seqlens = "tokens",
                                        .loss_tokens = "tokens"})
                    .value();
    for (const Step& step : feed) {
      const Replica own = step.replica(1);
      EXPECT_EQ(own.loss_tokens(), TokensOfLists(Read(own)));
      EXPECT_EQ(own.sequences(), own.rows());
      EXPECT_EQ(step.global_loss_tokens(),
                TokensOfLists(batches[step.index()]));
    }
    EXPECT_OK(feed.status());
  };
  check(WorkerOf(3, 1, 2));
  OnWorkers(3, {.replicas = 2}, check);
}

TEST_P(SharesByCostTest, AStageOfWholeBatchesSeesTheRowsInTheirOrder) {
  Feed feed = MakeStrategy(3).Distribute(data_.Cache()).value();
  EXPECT_THAT(feed.plan().warnings,
              testing::Contains(testing::HasSubstr("not by cost")));
  const Ids ids = Read(NextStep(feed));
  EXPECT_EQ(ids, Iota(std::ssize(ids)));
}

}  // namespace
}  // namespace mirrorfeed::test
