#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "mirrorfeed/mirrorfeed.h"
#include "sharding/interface/names.h"
#include "tests/runtime/listing.h"
#include "tests/runtime/values.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using enum AutoShardPolicy;
using testing::HasSubstr;

class AutoShard : public testing::Test {
 protected:
  // Files named from "a" on, with the lines a0 and a1, and so on.
  Lines Write(const std::string& letters) const {
    Lines paths;
    for (const char letter : letters)
      paths.push_back(folder_.Write(
          {letter}, std::string{letter, '0', '\n', letter, '1', '\n'}));
    return paths;
  }

  static Dataset ReadEach(const Dataset& names) {
    return names.FlatMap([](const ElementView& file) {
      return TextLines(*file["path"].data<std::string_view>());
    });
  }

  // What each of two workers gets, without the fields' names.
  static std::string Parts(const Dataset& data, AutoShardPolicy policy) {
    Lines parts;
    for (const int index : {0, 1}) {
      const absl::StatusOr<Dataset> own =
          AutoShardRewriter(policy, 2, index).Apply(data);
      if (!own.ok()) return own.status().ToString();
      parts.push_back(absl::StrReplaceAll(
          absl::StrJoin(LinesOf(*own), " "),
          {{" value=", " "}, {"value=", ""}, {"line=", ""}, {"'", ""}}));
    }
    return absl::StrJoin(parts, " | ");
  }

  static absl::StatusOr<Feed> FeedOf(const Dataset& data,
                                     AutoShardPolicy policy, int64_t workers,
                                     int64_t index,
                                     Remainder remainder = Remainder::kKeep) {
    return Worker(workers, index)
        .Distribute(data, {.remainder = remainder, .auto_shard = policy});
  }

  static MirroredStrategy Worker(int64_t workers, int64_t index) {
    return MirroredStrategy::Create({.replicas = 2,
                                     .devices = {"host"},
                                     .threads = 2,
                                     .workers = workers,
                                     .worker_index = index})
        .value();
  }

  ScratchFolder folder_;
  const Dataset lines_ = TextLines(Write("abcde"));
};

TEST_F(AutoShard, DividesAsEachPolicySays) {
  EXPECT_EQ(Parts(lines_, kFile), "a0 a1 c0 c1 e0 e1 | b0 b1 d0 d1");
  EXPECT_EQ(Parts(lines_, kAuto), Parts(lines_, kFile));
  EXPECT_EQ(Parts(ReadEach(ListFiles(Write("abcde"))).IgnoreErrors(), kAuto),
            Parts(lines_, kFile));
  EXPECT_EQ(Parts(lines_, kData), "a0 b0 c0 d0 e0 | a1 b1 c1 d1 e1");
  EXPECT_EQ(Parts(lines_.Take(3), kFile), "a0 a1 c0 | b0 b1 d0");
  EXPECT_EQ(
      Parts(TextLines(Write("abc")).Concatenate(TextLines(Write("de"))), kFile),
      "a0 a1 c0 c1 d0 d1 | b0 b1 e0 e1");
  EXPECT_EQ(Parts(Range(7).Batch(2).Prefetch(1), kAuto),
            "[0] [2] [4] [6] | [1] [3] [5] []");
  EXPECT_EQ(Parts(Range(7).ShardHint().Batch(2), kHint),
            "[0 2] [4 6] | [1 3] [5]");
  EXPECT_EQ(Parts(Zip({Range(100), lines_}), kAuto),
            "0 a0 2 b0 4 c0 6 d0 8 e0 | 1 a1 3 b1 5 c1 7 d1 9 e1");
  EXPECT_EQ(Parts(Zip({lines_, Range(100)}), kAuto),
            "a0 0 b0 2 c0 4 d0 6 e0 8 | a1 1 b1 3 c1 5 d1 7 e1 9")
      << "no branch is sharded twice";
  EXPECT_EQ(Parts(Range(2), kOff), "0 1 | 0 1");
  EXPECT_EQ(Parts(Range(0), kData), " | ");
  EXPECT_EQ(
      LinesOf(
          AutoShardRewriter(kData, 3, 0, 2).Apply(Range(8).Batch(8)).value()),
      Lines({"value=[0 1 2 3]"}));
}

TEST_F(AutoShard, MovesAShuffleOfNamesOnlyWhereThatKeepsTheFiles) {
  const Dataset names = ListFiles(Write("abcde"));
  const std::string unseeded =
      Parts(ReadEach(names.Shuffle(5)).Take(1).Repeat(30), kFile);
  EXPECT_THAT(unseeded, testing::MatchesRegex("([ace]0 )+\\|( [bd]0)+"));
  const Dataset two = ReadEach(names.Shuffle(5, {.seed = 3}).Take(2));
  const Lines whole = LinesOf(two.Batch(2));
  EXPECT_NE(whole[0], "line=['a0' 'a1']");
  EXPECT_EQ(LinesOf(AutoShardRewriter(kFile, 2, 1).Apply(two.Batch(2)).value()),
            Lines({whole[1]}));
  EXPECT_THAT(Parts(ReadEach(names.Shuffle(5).Take(2)), kFile),
              HasSubstr("give that a seed"));
}

TEST_F(AutoShard, RefusesWhatCannotWork) {
  EXPECT_THAT(Parts(Range(7).Batch(2), kFile),
              HasSubstr("reads no files as streams; use DATA"));
  EXPECT_THAT(Parts(TextLines(Write("a")), kFile),
              HasSubstr("reads 1 file, too few for 2 workers"));
  EXPECT_THAT(Parts(lines_.Enumerate(), kFile), HasSubstr("Enumerate"));
  EXPECT_THAT(Parts(Range(7), kHint), HasSubstr("needs a hint"));
  EXPECT_THAT(Parts(Range(7).ShardHint().ShardHint(), kHint),
              HasSubstr("twice"));
  EXPECT_THAT(Parts(Range(7).Shuffle(7).ShardHint(), kHint),
              HasSubstr("give that a seed"));
  EXPECT_THAT(Parts(Range(7).Shuffle(7), kAuto), HasSubstr("give that a seed"));
  EXPECT_THAT(Parts(Range(7).Map(fn::Add(1), {.deterministic = false}), kData),
              HasSubstr("deterministic: false"));
  EXPECT_THAT(
      Parts(AutoShardRewriter(kFile, 2, 0).Apply(lines_).value(), kAuto),
      HasSubstr("one worker's part already"));
  EXPECT_TRUE(Fails(FeedOf(Range(7).ShardHint().Batch(2), kAuto, 1, 0),
                    absl::StatusCode::kInvalidArgument,
                    {"only auto_shard HINT"}));
}

TEST_F(AutoShard, ChecksItsNumbersOnlyWhenItIsApplied) {
  const auto apply = [](int policy, int64_t workers, int64_t index) {
    return AutoShardRewriter::ForServicePolicy(policy, workers, index)
        .value()
        .Apply(Range(4));
  };
  EXPECT_EQ(apply(0, 0, 9).value().cardinality(), 4);
  EXPECT_EQ(apply(1, 2, 0).value().cardinality(), 4);
  EXPECT_EQ(apply(2, 1, 0).value().cardinality(), 4);
  EXPECT_FALSE(apply(2, 2, 0).ok());
  EXPECT_EQ(apply(3, 2, 0).value().cardinality(), 2);
  EXPECT_EQ(apply(4, 2, 0).value().cardinality(), 2);
  EXPECT_TRUE(
      Fails(apply(5, 2, 0), absl::StatusCode::kInvalidArgument, {"HINT"}));
  EXPECT_TRUE(
      Fails(apply(3, 0, 0), absl::StatusCode::kInvalidArgument, {"got 0"}));
  EXPECT_TRUE(Fails(apply(3, 2, 2), absl::StatusCode::kInvalidArgument,
                    {"2 workers, got 2"}));
  EXPECT_TRUE(
      Fails(apply(3, 2, -1), absl::StatusCode::kInvalidArgument, {"got -1"}));
  EXPECT_TRUE(Fails(AutoShardRewriter::ForServicePolicy(6, 1, 0),
                    absl::StatusCode::kInternal));
}

TEST_F(AutoShard, AllWorkersTogetherGetEachRowOnce) {
  const Function number = Function::OnValue<std::string_view>(
      [](std::string_view line) { return std::stol(std::string(line)); },
      {.pure = true});
  for (int64_t workers = 1; workers <= 9; ++workers) {
    for (const int64_t files :
         {std::max<int64_t>(workers - 1, 1), workers, 2 * workers + 1}) {
      Lines paths;
      int64_t rows = 0;
      for (int64_t file = 0; file < files; ++file) {
        const Ids own = IdsFrom(std::exchange(rows, rows + 1 + file * 7 % 5),
                                1 + file * 7 % 5);
        paths.push_back(
            folder_.Write(std::to_string(file), absl::StrJoin(own, "\n")));
      }
      for (const AutoShardPolicy policy : {kAuto, kFile, kData, kHint}) {
        SCOPED_TRACE(testing::Message()
                     << workers << " workers, " << files << " files, "
                     << internal::AutoShardPolicyName(policy));
        const Dataset names = ListFiles(paths).Shuffle(4, {.seed = workers});
        const Dataset lines = policy == kHint  ? ReadEach(names.ShardHint())
                              : files % 2 == 0 ? ReadEach(names)
                                               : TextLines(paths);
        const Dataset data = lines.Shuffle(6, {.seed = files})
                                 .Map(number)
                                 .Rename({{"line", "value"}})
                                 .Batch(workers + 3);
        if (policy == kFile && files < workers) {
          EXPECT_TRUE(Fails(FeedOf(data, policy, workers, workers - 1),
                            absl::StatusCode::kInvalidArgument, {"too few"}));
          continue;
        }
        Ids all;
        for (int64_t index = 0; index < workers; ++index) {
          ASSERT_OK_AND_ASSIGN(Feed feed, FeedOf(data, policy, workers, index));
          ASSERT_OK(feed.Reset(1));
          std::ranges::copy(ReadEpoch(feed), std::back_inserter(all));
        }
        std::ranges::sort(all);
        EXPECT_EQ(all, IdsFrom(0, rows));
      }
    }
  }
}

TEST_F(AutoShard, UnderDataEightWorkersComputeEachRowOnce) {
  std::vector<std::atomic<int>> calls(1003);
  const Function count = Function::OnValue<int64_t>(
      [&calls](int64_t row) {
        ++calls[row];
        return row;
      },
      {.pure = true});
  // With a stateful callable in it, a feed does not run ahead into the next
  // epoch.
  const Dataset rows =
      Range(std::ssize(calls)).Map(Function::OnValue<int64_t>([](int64_t row) {
        return row;
      }));
  const Dataset data = rows.Map(count).Shuffle(100, {.seed = 1}).Batch(64);
  for (int64_t index = 0; index < 8; ++index) {
    ASSERT_OK_AND_ASSIGN(Feed feed, FeedOf(data, kData, 8, index));
    EXPECT_NEAR(ReadEpoch(feed).size(), calls.size() / 8.0, 2);
  }
  EXPECT_TRUE(std::ranges::all_of(calls, [](int made) { return made == 1; }));
}

TEST_F(AutoShard, CutsABatchIntoAStepForEachWorker) {
  ASSERT_OK_AND_ASSIGN(Feed feed, FeedOf(Range(21).ShardHint().Batch(5), kHint,
                                         3, 0, Remainder::kPad));
  Ids rows;
  for (const Step& step : feed) {
    rows.push_back(step.rows());
    EXPECT_EQ(step.replica(1)["value"].shape(), Shape({1}));
  }
  EXPECT_EQ(rows, Ids({2, 2, 1, 1, 1, 0}));
}

TEST_F(AutoShard, ExplainsItsChoiceAndWhatIsShared) {
  const Plan silent =
      Worker(2, 1).Explain(Range(8).Filter(fn::Less(7)).Batch(4)).value();
  EXPECT_EQ(silent.sharding.policy, AutoShardPolicy::kData);
  EXPECT_THAT(silent.sharding.reason, HasSubstr("reads no files"));
  EXPECT_THAT(silent.sharding.shared_work,
              testing::ElementsAre(HasSubstr("Filter")));
  EXPECT_EQ(silent.warnings, Lines());
  const Plan alone = Worker(2, 1).Explain(lines_.Batch(4)).value();
  EXPECT_EQ(alone.sharding.policy, AutoShardPolicy::kData);
  EXPECT_THAT(alone.sharding.reason, HasSubstr("no cluster"));
  EXPECT_EQ(alone.warnings, Lines());
  EXPECT_THAT(
      Worker(2, 1)
          .Explain(lines_.Batch(4), {.auto_shard = AutoShardPolicy::kFile})
          .value()
          .warnings,
      testing::ElementsAre(HasSubstr("different numbers of steps")));
}

TEST_F(AutoShard, LeavesADatasetThatTheTrainerBuildsAlone) {
  const auto own = [](const InputContext& context) {
    return Range(12)
        .Shard(context.workers, context.worker_index)
        .Batch(context.worker_batch_size());
  };
  ASSERT_OK_AND_ASSIGN(Feed feed, Worker(3, 1).DistributeFromFunction(12, own));
  EXPECT_EQ(feed.plan().replicas[1].rows, 2);
  EXPECT_EQ(ReadEpoch(feed), Ids({1, 4, 7, 10}));
  EXPECT_TRUE(Fails(Worker(3, 1).DistributeFromFunction(8, own),
                    absl::StatusCode::kInvalidArgument, {"multiple of the 6"}));
  EXPECT_TRUE(Fails(Worker(3, 1).DistributeFromFunction(
                        12,
                        [](const InputContext& context) {
                          return Range(9).Batch(context.per_replica_batch_size);
                        }),
                    absl::StatusCode::kInvalidArgument, {"worker_batch_size"}));
}

TEST_F(AutoShard, WorkersDrawAlikeOnlyUnderData) {
  const Function draw = Function::OnElementRandomly(
      [](const ElementView&, const ElementWriter& out, Random& random) {
        *out["value"].data<int64_t>() = static_cast<int64_t>(random());
        return absl::OkStatus();
      },
      7);
  const auto read = [](absl::StatusOr<Feed> feed) {
    return ReadEpoch(feed.value());
  };
  const Dataset data = Range(4).Map(draw).Batch(4);
  const Ids whole = read(FeedOf(data, kAuto, 1, 0));
  EXPECT_EQ(read(FeedOf(data, kData, 2, 1)),
            Ids(whole.begin() + 2, whole.end()));
  const Dataset hinted = Range(4).ShardHint().Map(draw).Batch(4);
  EXPECT_NE(read(FeedOf(hinted, kHint, 2, 0)),
            read(FeedOf(hinted, kHint, 2, 1)));
  const auto same = [&](const InputContext&) -> const Dataset& { return data; };
  EXPECT_NE(read(Worker(2, 0).DistributeFromFunction(8, same)),
            read(Worker(2, 1).DistributeFromFunction(8, same)));
}

}  // namespace
}  // namespace mirrorfeed::test
