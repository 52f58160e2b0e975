// The threads that fill steps, and how many there are by default.

#include "runtime/interface/executor/executor.h"

#include <tbb/global_control.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdint>
#include <latch>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "devices/interface/machine.h"
#include "tests/runtime/values.h"
#include "tests/support/scratch_folder.h"
#include "tests/support/status_matchers.h"

namespace mirrorfeed::test {
namespace {

using internal::CgroupCpuQuota;
using internal::Executor;
using internal::Job;

TEST(Executor, RunsEachTaskOnceForOwnersThatShareIt) {
  Executor executor(4);
  const auto own_jobs = [&] {
    for (int tasks = 0; tasks < 300; ++tasks) {
      std::vector<int> runs(tasks);
      const auto job =
          std::make_shared<Job>(tasks, [&](int64_t task) { ++runs[task]; });
      executor.Share(job, 4);
      job->Finish();
      ASSERT_EQ(std::ranges::count(runs, 1), tasks);
    }
  };
  const std::jthread other_owner(own_jobs);
  own_jobs();
}

// No task ends until all have begun, so too few threads would hang.
TEST(Executor, HasAllItsThreadsEvenWithFewerCpus) {
  const int threads = internal::AvailableCpus() + 2;
  Executor executor(threads);
  ASSERT_EQ(executor.threads(), threads);
  std::latch begun(threads);
  const auto job =
      std::make_shared<Job>(threads, [&](int64_t) { begun.arrive_and_wait(); });
  executor.Share(job, threads);
  job->Finish();
}

TEST(Executor, NeedsNoWorkerToFinishAJob) {
  Executor executor(2);
  std::latch worker_is_busy(1);
  std::latch release(1);
  const auto blocker = std::make_shared<Job>(1, [&](int64_t) {
    worker_is_busy.count_down();
    release.wait();
  });
  executor.Share(blocker, 2);
  worker_is_busy.wait();

  int runs = 0;
  const auto job = std::make_shared<Job>(9, [&](int64_t) { ++runs; });
  executor.Share(job, 2);
  job->Finish();
  EXPECT_EQ(runs, 9);
  release.count_down();
  blocker->Finish();
}

TEST(Job, ThatIsCancelledWaitsOnlyForTasksThatHaveBegun) {
  std::latch begun(1);
  std::latch release(1);
  std::atomic<int> runs = 0;
  Job job(100, [&](int64_t) {
    begun.count_down();
    release.wait();
    ++runs;
  });
  const std::jthread helper([&] { job.RunOne(); });
  begun.wait();
  job.Cancel();
  EXPECT_FALSE(job.done());
  release.count_down();
  job.Finish();
  EXPECT_EQ(runs, 1);
}

TEST(Job, GivesAThreadTheTasksOfItsNumaNodeFirst) {
  std::vector<int64_t> order;
  int ends = 0;
  const std::array<Job::Partition, 2> partitions = {{{2, 0}, {2, 1}}};
  Job job(
      partitions, [&](int64_t task) { order.push_back(task); },
      [&] { ++ends; });
  while (job.RunOneNear(1)) {
  }
  EXPECT_EQ(order, (std::vector<int64_t>{2, 3, 0, 1}));
  EXPECT_EQ(ends, 1);
}

// Steps that are large enough to be shared among threads.
Feed LargeSteps() {
  const Dataset data = Range(300'000).Map(fn::Add(1)).Batch(100'000);
  return HostStrategy(2, 4).Distribute(data).value();
}

constexpr auto kThreadLimit = tbb::global_control::max_allowed_parallelism;

TEST(OneTbbLimitedToOneThread, LetsAFeedRunQuietlyAndEndOnAnotherThread) {
  const tbb::global_control limit(kThreadLimit, 1);
  testing::internal::CaptureStderr();
  std::optional<Feed> feed = LargeSteps();
  EXPECT_TRUE(ReadEpoch(*feed) == IdsFrom(1, 300'000));
  std::thread([&] { feed.reset(); }).join();
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
}

TEST(OneTbbLimitedToOneThread, LetsAFeedThatHadWorkersGoOn) {
  Feed feed = LargeSteps();
  const tbb::global_control limit(kThreadLimit, 1);
  for (int epoch = 0; epoch < 3; ++epoch) {
    EXPECT_TRUE(ReadEpoch(feed) == IdsFrom(1, 300'000));
  }
}

TEST(CgroupCpuQuota, IsTheTightestOnTheWayToTheRootRoundedUp) {
  const ScratchFolder root;
  root.Write("proc/self/cgroup", "0::/pods/job:7\n");
  root.Write("sys/fs/cgroup/pods/job:7/cpu.max", "max 100000\n");
  root.Write("sys/fs/cgroup/pods/other/cpu.max", "100000 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), std::nullopt);
  root.Write("sys/fs/cgroup/pods/job:7/cpu.max", "800000 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), 8);
  root.Write("sys/fs/cgroup/pods/cpu.max", "250000 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), 3);
}

TEST(CgroupCpuQuota, IsFoundInAContainerThatSeesItsGroupAsTheRoot) {
  const ScratchFolder root;
  root.Write("proc/self/cgroup", "0::/docker/abc\n");
  root.Write("sys/fs/cgroup/cpu.max", "200000 100000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), 2);
}

TEST(CgroupMemoryLimit, IsTheTightestOfEitherVersion) {
  const ScratchFolder root;
  root.Write("proc/self/cgroup", "0::/job/task\n4:memory:/job\n");
  root.Write("sys/fs/cgroup/job/task/memory.max", "max\n");
  EXPECT_EQ(internal::CgroupMemoryLimit(root.path()), std::nullopt);
  root.Write("sys/fs/cgroup/job/memory.max", "8589934592\n");
  EXPECT_EQ(internal::CgroupMemoryLimit(root.path()), int64_t{8} << 30);
  root.Write("sys/fs/cgroup/memory/job/memory.limit_in_bytes", "4096\n");
  EXPECT_EQ(internal::CgroupMemoryLimit(root.path()), 4096);
}

TEST(CgroupCpuQuota, IsReadFromVersionOne) {
  const ScratchFolder root;
  root.Write("proc/self/cgroup", "5:memory:/job\n4:cpu,cpuacct:/job\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_period_us", "100000\n");
  root.Write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), std::nullopt);
  root.Write("sys/fs/cgroup/cpu,cpuacct/job/cpu.cfs_quota_us", "50000\n");
  EXPECT_EQ(CgroupCpuQuota(root.path()), 1);
}

TEST(CgroupCpuQuota, IsAbsentWhereFilesAreMissingOrMakeNoSense) {
  const ScratchFolder root;
  EXPECT_EQ(CgroupCpuQuota(root.path()), std::nullopt);
  root.Write("proc/self/cgroup", "nonsense\n0::/\n");
  for (const char* content : {"", "200000", "200000 0", "a b"}) {
    root.Write("sys/fs/cgroup/cpu.max", content);
    EXPECT_EQ(CgroupCpuQuota(root.path()), std::nullopt) << content;
  }
}

}  // namespace
}  // namespace mirrorfeed::test
