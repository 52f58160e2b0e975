// The GPU rows of `mirrorfeed bench`, on the fake's 8 GPUs. No speed is
// asserted.

#include "bench/interface/suite.h"

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/strategy/fake_cuda.h"
#include "tests/strategy/fake_nccl.h"
#include "tests/strategy/thread_cluster.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

class BenchOnFakeGpus : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_EQ(fake_->TakeViolations(), std::vector<std::string>());
    EXPECT_EQ(fake_->live_objects(), 0);
  }

  bench::SuiteOptions Briefly(std::vector<std::string> rows = {}) const {
    const auto train = [](const void*, int64_t, int, CUstream_st*) {};
    return {.rows = std::move(rows),
            .threads = 2,
            .rounds = 1,
            .seconds = 1e-4,
            .scale = 0.001,
            .hardware = {.cuda = fake_, .train = train}};
  }

  static std::optional<bench::Results> Run(const bench::SuiteOptions& options) {
    return bench::RunSuite(options, {}, [](const bench::Results&) {}).value();
  }

  static bench::Results RunOnRanks(int count,
                                   const bench::SuiteOptions& options) {
    std::optional<bench::Results> results;
    RunWorkers(count, [&](internal::Launch launched) {
      const ThreadWorld world(std::move(launched));
      bench::SuiteOptions own = options;
      own.hardware.find_launch = [&](const StrategyOptions& strategy) {
        return strategy.workers == kAuto ? world.Join()
                                         : internal::Launch::Find(strategy);
      };
      if (auto first = Run(own)) results = first;
    });
    return results.value();
  }

  // By name, the GPUs of each row, which must all be checked.
  static std::map<std::string, std::vector<int64_t>> GpusOfRows(
      const bench::Results& results) {
    std::map<std::string, std::vector<int64_t>> gpus;
    for (const bench::Row& row : results.rows) {
      EXPECT_TRUE(row.checked && row.rate > 0 && row.ceiling > 0) << row.name;
      gpus[row.name].push_back(row.gpus);
    }
    return gpus;
  }

  const std::shared_ptr<FakeCuda> fake_ = std::make_shared<FakeCuda>();
};

TEST_F(BenchOnFakeGpus, RunsEachWorkloadOnMoreAndMoreGpus) {
  const bench::Results results = Run(Briefly()).value();
  auto gpus = GpusOfRows(results);
  for (const char* name :
       {"staged/slices", "staged/slices-batched", "staged/tokens",
        "resident/slices-262144", "resident/slices-256",
        "resident/small-images", "staged/latency", "resident/busy-consumer",
        "all-reduce/1.0 KiB"})
    EXPECT_THAT(gpus[name], ElementsAre(1, 2, 4, 8)) << name;
  EXPECT_THAT(gpus["staged/threads"], ElementsAre(8, 8));
  EXPECT_THAT(gpus["staged/8-replicas"], ElementsAre(1));
  // The host's memory, each GPU, all at once, and within one.
  EXPECT_EQ(results.ceilings.size(), 1 + 8 + 1 + 1);
  EXPECT_EQ(results.rows[0].scaling, std::nullopt);
  EXPECT_EQ(results.rows[3].scaling,
            results.rows[3].rate / results.rows[0].rate);

  EXPECT_EQ(results.serial_shares.size(), 8);
  for (const bench::SerialShare& row : results.serial_shares) {
    EXPECT_TRUE(row.checked) << row.name;
    EXPECT_EQ(row.devices, 8) << row.name;
  }
}

TEST_F(BenchOnFakeGpus, RunsOnMoreAndMoreRanksOfACluster) {
  const bench::Results results = RunOnRanks(
      4, Briefly({"slices", "tokens", "busy-consumer", "all-reduce"}));
  auto gpus = GpusOfRows(results);
  for (const char* name : {"staged/slices", "staged/tokens",
                           "staged/busy-consumer", "all-reduce/64.0 KiB"})
    EXPECT_THAT(gpus[name], ElementsAre(1, 2, 4, 8)) << name;
  EXPECT_EQ(results.rows[3].ranks, 4);
  EXPECT_EQ(results.ceilings.size(), 1 + 8 + 1 + 1);
}

TEST_F(BenchOnFakeGpus, UsesNoMoreGpusOfARankThanItHasReplicas) {
  bench::SuiteOptions options = Briefly({"staged/slices", "all-reduce"});
  options.replicas = 2;
  EXPECT_THAT(GpusOfRows(RunOnRanks(2, options))["staged/slices"],
              ElementsAre(1, 2, 4));
}

TEST_F(BenchOnFakeGpus, ShowsNoScalingForRanksThatShareAGpu) {
  bench::SuiteOptions options = Briefly({"staged/slices", "all-reduce"});
  options.devices = {"cuda:3"};
  const bench::Results results = RunOnRanks(2, options);
  EXPECT_THAT(GpusOfRows(results),
              ElementsAre(testing::Pair("staged/slices", ElementsAre(1, 1))));
  EXPECT_EQ(results.rows[1].scaling, std::nullopt);
  EXPECT_THAT(results.notes, Contains(HasSubstr("share a GPU")));
}

TEST_F(BenchOnFakeGpus, SaysWhyAllReduceIsLeftOut) {
  fake_->nccl().SetMissing();
  const bench::Results results = Run(Briefly({"all-reduce"})).value();
  EXPECT_TRUE(results.rows.empty());
  EXPECT_THAT(results.notes, Contains(HasSubstr("NCCL is missing")));
}

TEST_F(BenchOnFakeGpus, MeasuresOnlyTheSerialShareThatIsNamed) {
  const bench::Results results =
      RunOnRanks(2, Briefly({"serial-share/tokens"}));
  EXPECT_TRUE(results.rows.empty() && results.ceilings.empty());
  ASSERT_EQ(results.serial_shares.size(), 1);
  const bench::SerialShare& row = results.serial_shares[0];
  EXPECT_EQ(row.name, "serial-share/tokens");
  EXPECT_THAT(row.settings, HasSubstr("inputs staged"));
  EXPECT_THAT(row.settings, HasSubstr("8 on cuda:0"));
  EXPECT_TRUE(row.checked);
}

TEST_F(BenchOnFakeGpus, NoticesAWrongByte) {
  fake_->DamageCopies();
  bench::SuiteOptions options =
      Briefly({"staged/slices", "all-reduce", "serial-share/slices"});
  options.devices = {"cuda:0"};
  const bench::Results results = Run(options).value();
  EXPECT_EQ(results.rows.size(), 3);
  for (const bench::Row& row : results.rows)
    EXPECT_FALSE(row.checked) << row.name;
  EXPECT_FALSE(results.ceilings.back().checked);
  EXPECT_FALSE(results.serial_shares.at(0).checked);
}

}  // namespace
}  // namespace mirrorfeed::test
