// Loss tokens among workers, and replicas that span workers.

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/interface/access.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "mirrorfeed/mirrorfeed.h"
#include "strategy/src/checkpoint/position.h"
#include "tests/strategy/feed_fixture.h"
#include "tests/strategy/token_rows.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/sorted.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

// What one worker has of one step.
struct RankStep {
  bool operator==(const RankStep&) const = default;

  Ids rows;
  Ids targets;
  Ids cu_seqlens;
  int64_t loss_tokens;
  int64_t global_loss_tokens;
  int64_t global_rows;
};

struct RankRun {
  ParallelRanks ranks;
  std::vector<RankStep> steps;
};

RankRun ReadRun(Feed& feed) {
  RankRun run = {feed.plan().sharding.ranks};
  for (const Step& step : feed) {
    const Replica own = step.replica(0);
    run.steps.push_back({Read(own), Read(own, "targets"), ReadCuSeqlens(own),
                         own.loss_tokens(), step.global_loss_tokens(),
                         step.global_rows()});
  }
  EXPECT_OK(feed.status());
  return run;
}

Ids ContextPartOf(const Ids& rows, const ParallelRank& context,
                  ContextSplit split) {
  Ids part;
  for (const int64_t row : rows) {
    const Ids targets = TargetsOfRow(row);
    for (int64_t i = 0; i < kRowLength; ++i) {
      // Zigzag folds the row in the middle.
      const int64_t place = split == ContextSplit::kZigzag
                                ? 2 * std::min(i, kRowLength - 1 - i)
                                : i;
      if (split == ContextSplit::kNone ||
          place * context.size / kRowLength == context.rank)
        part.push_back(targets[i]);
    }
  }
  return part;
}

// Checks all workers against one another, and returns each step's rows.
std::vector<Ids> CheckRuns(const std::vector<RankRun>& runs,
                           ContextSplit split = ContextSplit::kZigzag) {
  std::vector<Ids> batches;
  for (size_t step = 0; step < runs[0].steps.size(); ++step) {
    std::vector<Ids> shares(runs[0].ranks.data.size);
    for (const RankRun& run : runs)
      shares[run.ranks.data.rank] = run.steps.at(step).rows;
    Ids& all = batches.emplace_back();
    for (const Ids& share : shares)
      all.insert(all.end(), share.begin(), share.end());
    for (const RankRun& run : runs) {
      const Ids& rows = shares[run.ranks.data.rank];
      const Ids targets = ContextPartOf(rows, run.ranks.context, split);
      EXPECT_EQ(run.steps.size(), runs[0].steps.size());
      EXPECT_EQ(
          run.steps[step],
          (RankStep{rows, targets, CuSeqlensOfRows(rows), LossTokensIn(targets),
                    LossTokensOfRows(all), std::ssize(all)}));
    }
  }
  return batches;
}

Ids AllRowsOf(const std::vector<Ids>& batches) {
  Ids all;
  for (const Ids& rows : batches)
    all.insert(all.end(), rows.begin(), rows.end());
  return Sorted(all);
}

class RanksTest : public ClusterFixture {
 protected:
  // 100 ids in uneven files.
  Dataset UnevenFiles() const {
    std::vector<std::string> paths;
    for (const auto& [first, count] : {std::pair(0, 70), {70, 3}, {73, 27}}) {
      const Ids ids = Iota(count, first);
      paths.push_back(folder_.Write(
          std::to_string(first),
          std::string(reinterpret_cast<const char*>(ids.data()), 8L * count)));
    }
    return FixedLengthRecords(paths, {8})
        .Map(fn::DecodeRaw(DType::kInt64, Shape()))
        .Rename({{"record", "id"}});
  }

  MirroredStrategy Alone(int workers, int index,
                         StrategyOptions options = {}) const {
    options.replicas = 1;
    options.workers = workers;
    options.worker_index = index;
    return internal::Access::Make<MirroredStrategy>(MakeMirror(options));
  }

  // Each worker builds the dataset itself, and so draws its own seeds.
  std::vector<RankRun> InCluster(int workers, StrategyOptions options,
                                 const std::function<Dataset()>& data,
                                 const FeedOptions& feed_options = {}) const {
    options.replicas = 1;
    std::vector<RankRun> runs(workers);
    OnWorkers(workers, options, [&](const MirroredStrategy& strategy) {
      Feed feed =
          strategy.Distribute(data(), CountingTokens(feed_options)).value();
      runs[strategy.worker_index()] = ReadRun(feed);
    });
    return runs;
  }

  std::vector<RankRun> WithNoCluster(
      int workers, const StrategyOptions& options, const Dataset& data,
      const FeedOptions& feed_options = {}) const {
    std::vector<RankRun> runs;
    for (int index = 0; index < workers; ++index) {
      Feed feed = Alone(workers, index, options)
                      .Distribute(data, CountingTokens(feed_options))
                      .value();
      runs.push_back(ReadRun(feed));
    }
    return runs;
  }

  ScratchFolder folder_;
};

INSTANTIATE_TEST_SUITE_P(, RanksTest, testing::ValuesIn(kClusterBackEnds),
                         ClusterTestName);

TEST_P(RanksTest, AClusterCountsLossTokensFromEachWorkersOwnRows) {
  std::atomic<int64_t> reads = 0;
  const Dataset data =
      TrainingRows(FromIndexed({{"id", DType::kInt64}}, 301,
                               [&](int64_t index, const ElementWriter& out) {
                                 ++reads;
                                 out["id"].data<int64_t>()[0] = index;
                                 return absl::OkStatus();
                               }))
          .Batch(5);
  OnWorkers(3, {.replicas = 2}, [&](const MirroredStrategy& strategy) {
    // Their slots would not have equal numbers of steps by themselves.
    Feed feed =
        strategy
            .Distribute(data,
                        CountingTokens(
                            {.steps_per_slot = 3 + 7 * strategy.worker_index(),
                             .prefetch_next_epoch = false}))
            .value();
    EXPECT_TRUE(feed.plan().sharding.shared_work.empty());
    for (const Step& step : feed) {
      EXPECT_EQ(step.global_rows(), step.index() < 60 ? 5 : 1);
      EXPECT_EQ(step.global_loss_tokens(),
                LossTokensOfRows(Iota(step.global_rows(), 5 * step.index())));
    }
    EXPECT_OK(feed.status());
  });
  // A few are read as the workers compare their data.
  EXPECT_LT(reads, 2 * 301);
}

TEST_P(RanksTest, WithNoClusterEachWorkerCountsAllRowsAndSaysSo) {
  const Dataset batches = AsPackedRows(IdRows(50)).Batch(7);
  const auto copy = [](const ElementView& in, const ElementWriter& out) {
    for (const char* field : {"id", "tokens", "segments"})
      std::copy_n(in[field].bytes(), in[field].byte_size(), out[field].bytes());
    return absl::OkStatus();
  };
  // The second cannot be split into rows.
  for (const Dataset& each :
       {batches, batches.Map(Function::OnElement(copy, {.pure = true}))}) {
    EXPECT_EQ(AllRowsOf(CheckRuns(
                  WithNoCluster(3, {}, each.Map(fn::NextTokenTargets())))),
              Iota(50));
  }
  const Dataset data = batches.Map(fn::NextTokenTargets());
  EXPECT_THAT(Alone(3, 1).Explain(data, CountingTokens())->sharding.shared_work,
              testing::ElementsAre(testing::HasSubstr("loss_tokens")));
  EXPECT_TRUE(Alone(3, 1).Explain(data)->sharding.shared_work.empty());
}

TEST_P(RanksTest, WithRowsOfTheirOwnAndNoClusterTheSumIsRefused) {
  const MirroredStrategy strategy = Alone(2, 1);
  Feed feed =
      strategy
          .Distribute(TrainingRows(UnevenFiles()).Batch(4),
                      CountingTokens({.auto_shard = AutoShardPolicy::kFile}))
          .value();
  const Step step = NextStep(feed);
  EXPECT_EQ(step.replica(0).loss_tokens(), LossTokensOfRows({70, 71}));
  EXPECT_TRUE(
      Fails(strategy.Run(step, [](Replica& own) { own.global_loss_tokens(); }),
            absl::StatusCode::kFailedPrecondition, {"no cluster", "DATA"}));
}

TEST_P(RanksTest, CountsStayRightAfterResetAndSeek) {
  const Dataset data = TrainingRows(IdRows(90).GlobalShuffle()).Batch(4);
  OnWorkers(3, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
    Feed feed = strategy.Distribute(data, CountingTokens()).value();
    const Position start = NextStep(feed).position();
    const RankRun rest = ReadRun(feed);
    for (int round = 0; round < 5; ++round) {
      ASSERT_OK(feed.Reset(3));
      NextStep(feed);
      ASSERT_OK(feed.Seek(start));
      EXPECT_EQ(ReadRun(feed).steps, rest.steps);
    }
  });
}

TEST_P(RanksTest, AFailureInACountedRowEndsAllWorkers) {
  const auto read = [](int64_t index, const ElementWriter& out) {
    out["id"].data<int64_t>()[0] = index;
    return index == 23 ? absl::DataLossError("a bad row") : absl::OkStatus();
  };
  const Dataset data =
      TrainingRows(FromIndexed({{"id", DType::kInt64}}, 4000, read)).Batch(4);
  OnWorkers(2, {.replicas = 1}, [&](const MirroredStrategy& strategy) {
    Feed feed = strategy.Distribute(data, CountingTokens()).value();
    for (const Step& step : feed) {
      if (step.index() >= 5) continue;
      EXPECT_EQ(step.global_loss_tokens(),
                LossTokensOfRows(Iota(4, 4 * step.index())));
    }
    EXPECT_THAT(std::string(feed.status().message()),
                testing::HasSubstr("a bad row"));
  });
}

TEST_P(RanksTest, RanksLieInMegatronsOrderOrInThatGiven) {
  StrategyOptions options = {
      .tensor_parallel = 2, .context_parallel = 3, .pipeline_parallel = 4};
  // 1 + 2 × (2 + 3 × (3 + 5 × 1))
  EXPECT_EQ(Alone(120, 53, options).ranks(),
            (ParallelRanks{{3, 5}, {1, 2}, {2, 3}, {1, 4}}));
  options.rank_order = "DP-pp-tp-cp";
  // 3 + 5 × (2 + 4 × (0 + 2 × 1))
  EXPECT_EQ(Alone(120, 53, options).ranks(),
            (ParallelRanks{{3, 5}, {0, 2}, {1, 3}, {2, 4}}));
}

TEST_P(RanksTest, EveryPolicyGivesAReplicasRanksTheSameRows) {
  using enum AutoShardPolicy;
  const Dataset files = UnevenFiles();
  for (const AutoShardPolicy policy : {kData, kFile, kHint, kOff}) {
    const auto data = [&] {
      const Dataset own = policy == kHint ? files.ShardHint() : files;
      return TrainingRows(own.Shuffle(30)).Batch(6);
    };
    const std::vector<RankRun> runs = InCluster(
        8,
        {.tensor_parallel = 2, .context_parallel = 2, .rank_order = "tp-dp-cp"},
        data, {.auto_shard = policy});
    const Ids once = Iota(100);
    EXPECT_EQ(AllRowsOf(CheckRuns(runs)),
              policy == kOff ? AllRowsOf({once, once}) : once);
    EXPECT_NE(runs[0].steps[0].rows, runs[2].steps[0].rows);
  }
}

TEST_P(RanksTest, OneReplicaMaySpanAllWorkers) {
  const auto data = [] {
    return TrainingRows(IdRows(20).GlobalShuffle()).Batch(3);
  };
  EXPECT_EQ(AllRowsOf(CheckRuns(InCluster(
                4, {.context_parallel = 2, .pipeline_parallel = 2}, data))),
            Iota(20));
}

TEST_P(RanksTest, ContextRanksGetTheirPartOfEachRow) {
  using enum ContextSplit;
  for (const ContextSplit split : {kZigzag, kContiguous, kNone}) {
    const std::vector<RankRun> runs = WithNoCluster(
        6, {.context_parallel = 3}, TrainingRows(IdRows(9)).Batch(4),
        {.context_split = split});
    EXPECT_EQ(AllRowsOf(CheckRuns(runs, split)), Iota(9));
  }
  Feed feed = Alone(2, 1, {.context_parallel = 2})
                  .Distribute(TrainingRows(IdRows(4)).Batch(4),
                              {.context_fields = {"targets"}})
                  .value();
  const Step step = NextStep(feed);
  const Replica slice = step.replica(0).Slice(1, 2);
  EXPECT_EQ(Read(slice, "targets"), ContextPartOf({1, 2}, {1, 2}, kZigzag));
  EXPECT_EQ(slice["inputs"].shape(), Shape({2, kRowLength}));
}

TEST_P(RanksTest, RandomFunctionsDrawByDataRank) {
  const auto draw = [](const ElementView& /*in*/, const ElementWriter& out,
                       Random& random) {
    out["id"].data<int64_t>()[0] = static_cast<int64_t>(random() / 2);
    return absl::OkStatus();
  };
  const Dataset data =
      UnevenFiles().Map(Function::OnElementRandomly(draw, 1)).Batch(4);
  for (const auto policy : {AutoShardPolicy::kOff, AutoShardPolicy::kFile}) {
    std::vector<Ids> draws;
    for (int index = 0; index < 4; ++index) {
      Feed feed = Alone(4, index, {.tensor_parallel = 2})
                      .Distribute(data, {.auto_shard = policy})
                      .value();
      draws.push_back(Read(NextStep(feed)));
    }
    EXPECT_EQ(draws, std::vector({draws[0], draws[0], draws[2], draws[2]}));
    EXPECT_NE(draws[0], draws[2]);
  }
}

TEST_P(RanksTest, AStateRestoresWithOtherParallelSizes) {
  const Dataset files = UnevenFiles();
  const auto data = [&] { return TrainingRows(files.Shuffle(30)).Batch(6); };
  for (const auto policy : {AutoShardPolicy::kData, AutoShardPolicy::kFile}) {
    std::vector<RankRun> rest(4);
    std::optional<Position> start;
    OnWorkers(4, {.replicas = 1, .tensor_parallel = 2},
              [&](const MirroredStrategy& strategy) {
                Feed feed =
                    strategy
                        .Distribute(data(),
                                    CountingTokens({.auto_shard = policy}))
                        .value();
                const Position all =
                    strategy.GatherPosition(NextStep(feed).position()).value();
                EXPECT_EQ(all.parts().size(),
                          policy == AutoShardPolicy::kFile ? 2U : 1U);
                if (strategy.worker_index() == 3) start = all;
                rest[strategy.worker_index()] = ReadRun(feed);
              });
    // Under FILE only the data ranks must stay as many.
    const int workers = policy == AutoShardPolicy::kFile ? 6 : 3;
    EXPECT_EQ(CheckRuns(InCluster(
                  workers, {.context_parallel = 3, .rank_order = "dp-cp"}, data,
                  {.start = start})),
              CheckRuns(rest));
  }
}

TEST_P(RanksTest, AFunctionBuildsTheDatasetOfEachDataRank) {
  const auto make = [](const InputContext& context) {
    return IdRows(40)
        .Shard(context.workers, context.worker_index)
        .Batch(context.worker_batch_size());
  };
  OnWorkers(4, {.replicas = 1, .pipeline_parallel = 2},
            [&](const MirroredStrategy& strategy) {
              Feed feed = strategy.DistributeFromFunction(4, make).value();
              const Step step = NextStep(feed);
              const int64_t rank = strategy.worker_index() % 2;
              EXPECT_EQ(Read(step), Ids({rank, rank + 2}));
              EXPECT_EQ(step.global_rows(), 4);
              EXPECT_OK(strategy.Barrier());
            });
}

TEST_P(RanksTest, RefusesWhatWouldPartTheRanksOfAReplica) {
  EXPECT_TRUE(Fails(Alone(2, 0, {.tensor_parallel = 2})
                        .Distribute(IdRows(9).Shuffle(9).Batch(3)),
                    absl::StatusCode::kInvalidArgument,
                    {"same rows", "give that a seed"}));
  OnWorkers(
      2, {.replicas = 1, .tensor_parallel = 2},
      [](const MirroredStrategy& strategy) {
        EXPECT_TRUE(Fails(
            strategy.Distribute(IdRows(9).Batch(2 + strategy.worker_index())),
            absl::StatusCode::kInvalidArgument, {"differ"}));
        const PerReplica sums = strategy.Allocate(DType::kFloat32, {1}).value();
        EXPECT_TRUE(Fails(strategy.AllReduce(Reduction::kSum, {sums}),
                          absl::StatusCode::kFailedPrecondition,
                          {"tensor and pipeline ranks"}));
      });
}

}  // namespace
}  // namespace mirrorfeed::test
