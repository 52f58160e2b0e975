// The module that holds libhdf5, in a process that forks while it is in use.

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <stop_token>
#include <thread>

#include "absl/status/status.h"
#include "mirrorfeed/hdf5.h"

namespace mirrorfeed::test {
namespace {

// Opens the file, and closes it again.
absl::Status OpenHdf5Sample() {
  return ReadHdf5(MIRRORFEED_TEST_DATA "/runs.h5", "run/packed").status();
}

TEST(Hdf5, IsUsableInAChildOfFork) {
#if defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "its allocator may be locked in a child";
#endif
  const absl::Status first = OpenHdf5Sample();
  if (absl::IsFailedPrecondition(first)) GTEST_SKIP() << first;
  ASSERT_TRUE(first.ok()) << first;
  const std::jthread busy([](const std::stop_token& stop) {
    while (!stop.stop_requested()) EXPECT_TRUE(OpenHdf5Sample().ok());
  });
  for (int round = 0; round < 100; ++round) {
    const pid_t child = fork();
    if (child == 0) {
      alarm(60);  // A hang is a failure.
      _exit(OpenHdf5Sample().ok() ? 0 : 1);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, 0), child);
    ASSERT_EQ(status, 0);
  }
}

}  // namespace
}  // namespace mirrorfeed::test
