// A child of fork() has its parent's objects, but not the threads that serve
// them, and their locks may be held for ever.

#ifndef MIRRORFEED_BASE_FORK_H_
#define MIRRORFEED_BASE_FORK_H_

#include <pthread.h>

#include <cstdint>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/status/status.h"

namespace mirrorfeed::internal {

// Knows the process in which it was made.
class OwningProcess {
 public:
  OwningProcess();

  bool is_current() const;
  // An error in any other process.
  absl::Status Check() const;

 private:
  uint64_t forks_;
};

// A child leaves the object alone when it lets go of it.
template <typename T, typename... Arguments>
std::shared_ptr<T> MakeSharedInProcess(Arguments&&... arguments) {
  return {new T(std::forward<Arguments>(arguments)...),
          [process = OwningProcess()](T* object) {
            if (process.is_current()) delete object;
          }};
}

// One mutex for each `Tag`, which a child finds unlocked. Nobody holds two.
template <typename Tag>
std::mutex& ForkSafeMutex() {
  static std::mutex& mutex = []() -> std::mutex& {
    static auto& own = *new std::mutex;
    const auto unlock = [] { own.unlock(); };
    pthread_atfork([] { own.lock(); }, unlock, unlock);
    return own;
  }();
  return mutex;
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_FORK_H_
