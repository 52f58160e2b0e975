// A child of fork() has its parent's objects, but not the threads that serve
// them, and their locks may be held for ever.

#ifndef MIRRORFEED_BASE_FORK_H_
#define MIRRORFEED_BASE_FORK_H_

#include <pthread.h>

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "base/interface/mutex.h"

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

// One mutex for each `Tag`. It is held during fork(), so a child finds it
// unlocked. A thread must not hold two of these at once.
template <typename Tag>
Mutex& ForkSafeMutex() {
  static Mutex& mutex = []() -> Mutex& {
    static auto& own = *new Mutex;
    // The analysis cannot follow a lock from one handler to the next.
    struct Handlers {
      static void Lock() ABSL_NO_THREAD_SAFETY_ANALYSIS { own.lock(); }
      static void Unlock() ABSL_NO_THREAD_SAFETY_ANALYSIS { own.unlock(); }
    };
    pthread_atfork(Handlers::Lock, Handlers::Unlock, Handlers::Unlock);
    return own;
  }();
  return mutex;
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_FORK_H_
