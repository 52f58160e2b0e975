#include "base/interface/fork.h"

#include <pthread.h>

#include <cstdint>

#include "absl/status/status.h"

namespace mirrorfeed::internal {
namespace {

// Between the first process and this one. It changes only in a new child, which
// has one thread. Unlike getpid(), reading it is no system call.
uint64_t fork_count = 0;

uint64_t StartCountingForks() {
  [[maybe_unused]] static const int registered =
      pthread_atfork(nullptr, nullptr, [] { ++fork_count; });
  return fork_count;
}

}  // namespace

OwningProcess::OwningProcess() : forks_(StartCountingForks()) {}

bool OwningProcess::is_current() const { return forks_ == fork_count; }

absl::Status OwningProcess::Check() const {
  if (is_current()) return absl::OkStatus();
  return absl::FailedPreconditionError(
      "a strategy and its feeds cannot be used in a child of fork(), which "
      "does "
      "not have their threads; fork before creating the strategy, or exec");
}

}  // namespace mirrorfeed::internal
