// The standard mutex, with the annotations that Clang's thread-safety analysis
// checks. Abseil's has them too, but ThreadSanitizer cannot see into an
// installed abseil, and its waits take no std::stop_token.

#ifndef MIRRORFEED_BASE_INTERFACE_MUTEX_H_
#define MIRRORFEED_BASE_INTERFACE_MUTEX_H_

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <stop_token>

#include "absl/base/thread_annotations.h"

namespace mirrorfeed::internal {

class ABSL_LOCKABLE Mutex {
 public:
  void lock() ABSL_EXCLUSIVE_LOCK_FUNCTION() { mutex_.lock(); }
  void unlock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  friend class CondVar;

  std::mutex mutex_;
};

class ABSL_SCOPED_LOCKABLE MutexLock {
 public:
  explicit MutexLock(Mutex& mutex) ABSL_EXCLUSIVE_LOCK_FUNCTION(mutex)
      : mutex_(mutex) {
    mutex_.lock();
  }
  MutexLock(const MutexLock&) = delete;
  MutexLock& operator=(const MutexLock&) = delete;
  ~MutexLock() ABSL_UNLOCK_FUNCTION() { mutex_.unlock(); }

 private:
  Mutex& mutex_;
};

// A wait may end for no reason, so it belongs in a loop. None takes a
// predicate, because the analysis does not follow a lock into a lambda.
class CondVar {
 public:
  void Wait(Mutex& mutex) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    condition_.wait(lock);
    lock.release();
  }

  // Returns false once the deadline has passed.
  bool WaitUntil(Mutex& mutex, std::chrono::steady_clock::time_point deadline)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex) {
    std::unique_lock lock(mutex.mutex_, std::adopt_lock);
    const std::cv_status status = condition_.wait_until(lock, deadline);
    lock.release();
    return status == std::cv_status::no_timeout;
  }

  void NotifyOne() { condition_.notify_one(); }
  void NotifyAll() { condition_.notify_all(); }

 private:
  std::condition_variable condition_;
};

// While it lives, a request to stop wakes those who wait on `condition`. It is
// made and destroyed without the lock.
class WakeOnStop {
 public:
  WakeOnStop(const std::stop_token& stop, Mutex& mutex, CondVar& condition)
      : callback_(stop, Wake{mutex, condition}) {}

 private:
  struct Wake {
    void operator()() const {
      const MutexLock lock(mutex);
      condition.NotifyAll();
    }

    Mutex& mutex;
    CondVar& condition;
  };

  std::stop_callback<Wake> callback_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_BASE_INTERFACE_MUTEX_H_
