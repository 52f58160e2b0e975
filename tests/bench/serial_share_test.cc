#include "bench/src/serial_share.h"

#include <algorithm>
#include <ctime>
#include <latch>
#include <stdexcept>
#include <string>
#include <thread>

#include "base/interface/thread_name.h"
#include "bench/src/synthetic_jpeg.h"
#include "bench/src/thread_times.h"
#include "gtest/gtest.h"

namespace mirrorfeed::test {
namespace {

// The feed's threads take 10 s in all.
bench::CpuSamples TenSeconds() {
  return {.before_feed = {{1, "mirrorfeed", 9}, {2, "mf-worker", 50}},
          .start = {{1, "mirrorfeed", 10},
                    {2, "mf-worker", 51},
                    {3, "mf-host-stream", 1},
                    {4, "mf-order", 1},
                    {5, "mf-submit", 1},
                    {6, "mf-submit", 1}},
          .end = {{1, "mirrorfeed", 30},
                  {2, "mf-worker", 54},
                  {3, "mf-host-stream", 21},
                  {4, "mf-order", 5},
                  {5, "mf-submit", 1.5},
                  {6, "mf-submit", 2},
                  {7, "mf-read", 0.25},
                  {8, "mf-read", 1.25}}};
}

void ExpectPart(const bench::SerialShare::Part& part, const std::string& thread,
                double share) {
  EXPECT_EQ(part.thread, thread);
  EXPECT_DOUBLE_EQ(part.share, share);
}

TEST(SerialShare, LeavesOutTheConsumerAndTheSimulatedCopies) {
  const bench::SerialShare found = DivideCpuTime(TenSeconds());
  EXPECT_DOUBLE_EQ(found.cpu_seconds, 10);
  ExpectPart(found.serial, "mf-order", 0.4);
  ExpectPart(found.busiest, "mf-order", 0.4);
  ExpectPart(found.reader, "mf-read", 0.125);
}

TEST(SerialShare, IsAnotherThreadsOnceSharedTasksAreSubtracted) {
  bench::CpuSamples samples = TenSeconds();
  samples.shared_seconds = 3.5;
  const bench::SerialShare found = DivideCpuTime(samples);
  EXPECT_DOUBLE_EQ(found.cpu_seconds, 10);
  ExpectPart(found.serial, "mf-submit", 0.1);
  ExpectPart(found.busiest, "mf-order", 0.4);
}

TEST(SerialShare, CountsAThreadWithAnInheritedNameAsAWorker) {
  bench::CpuSamples samples = TenSeconds();
  // One was started by an earlier feed, and one by this feed.
  samples.before_feed[1].name = samples.end[1].name = "mf-order";
  samples.end.push_back({9, "mf-order", 10});
  const bench::SerialShare found = DivideCpuTime(samples);
  EXPECT_DOUBLE_EQ(found.cpu_seconds, 20);
  ExpectPart(found.serial, "mf-order", 0.2);
}

TEST(SerialShare, IsRefusedWithoutTheOrderingThread) {
  bench::CpuSamples samples = TenSeconds();
  samples.end[3].name = "renamed";
  EXPECT_THROW(DivideCpuTime(samples), std::runtime_error);
}

TEST(ThreadTimes, HaveEachThreadsNameAndCpuTimeInTheOrderOfStarting) {
  if (!bench::HasThreadTimes()) GTEST_SKIP() << "the kernel has no schedstat";
  std::latch have_worked(2);
  std::latch is_read(1);
  const auto work = [&](const char* name, int nanoseconds) {
    internal::NameThisThread(name);
    for (timespec used = {}; used.tv_sec == 0 && used.tv_nsec < nanoseconds;)
      clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    have_worked.count_down();
    is_read.wait();
  };
  const std::jthread busy(work, "busy", 200'000'000);
  const std::jthread idle(work, "idle", 0);
  have_worked.wait();
  const bench::ThreadTimes times = bench::ReadThreadTimes();
  is_read.count_down();

  const auto first = std::ranges::find(times, "busy", &bench::ThreadTime::name);
  const auto last = std::ranges::find(times, "idle", &bench::ThreadTime::name);
  ASSERT_TRUE(first < last && last < times.end());
  EXPECT_GT(first->seconds, 0.15);
  EXPECT_LT(last->seconds, first->seconds);
}

TEST(SyntheticJpeg, IsAboutAsLargeAsOneOfImageNet) {
  const std::string file = bench::SyntheticJpeg(0);
  EXPECT_NEAR(file.size(), 100'000, 15'000);
  EXPECT_NE(file, bench::SyntheticJpeg(16));
}

}  // namespace
}  // namespace mirrorfeed::test
