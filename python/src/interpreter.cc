#include "python/src/interpreter.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <vector>

#include "absl/cleanup/cleanup.h"
#include "absl/status/statusor.h"
#include "base/interface/mutex.h"
#include "base/interface/trace_scope.h"

namespace mirrorfeed::python {
namespace {

using internal::CondVar;
using internal::Mutex;
using internal::MutexLock;

// Which of the engine's threads are in the interpreter, and the work that waits
// for the GIL.
class Gate {
 public:
  // A child of fork() starts with a new one, since it has none of the threads.
  static Gate& Get() {
    static Gate* gate = [] {
      pthread_atfork(nullptr, nullptr, [] { gate = new Gate; });
      return new Gate;
    }();
    return *gate;
  }

  // False once it is closed.
  bool Enter() {
    const MutexLock lock(mutex_);
    if (!is_closed_) ++inside_;
    return !is_closed_;
  }

  void Leave() {
    const MutexLock lock(mutex_);
    if (--inside_ == 0 && is_closed_) changed_.NotifyAll();
  }

  // False if none is free, and it may not wait or has been closed.
  bool TakePermit(const void* key, int64_t max_calls, bool may_wait) {
    const MutexLock lock(mutex_);
    while (std::ranges::count(permits_, key) >= max_calls) {
      if (is_closed_ || !may_wait) return false;
      changed_.Wait(mutex_);
    }
    permits_.push_back(key);
    return true;
  }

  void ReturnPermit(const void* key) {
    const MutexLock lock(mutex_);
    // After a fork() within a call, this gate has none.
    if (const auto own = std::ranges::find(permits_, key);
        own != permits_.end())
      permits_.erase(own);
    changed_.NotifyAll();
  }

  void Close(std::chrono::steady_clock::time_point deadline) {
    const MutexLock lock(mutex_);
    is_closed_ = true;
    changed_.NotifyAll();
    while (inside_ > 0 && changed_.WaitUntil(mutex_, deadline)) continue;
  }

  void Defer(std::function<void()> work) {
    const MutexLock lock(mutex_);
    if (is_closed_) return;
    deferred_.push_back(std::move(work));
    // If Python's queue is full, the next call of the package does the work.
    if (!has_deferred_.exchange(true)) Py_AddPendingCall(RunPending, nullptr);
  }

  std::vector<std::function<void()>> TakeDeferred() {
    if (!has_deferred_) return {};
    const MutexLock lock(mutex_);
    has_deferred_ = false;
    return std::exchange(deferred_, {});
  }

 private:
  static int RunPending(void* /*argument*/) {
    RunDeferredWork();
    return 0;
  }

  Mutex mutex_;
  CondVar changed_;
  bool is_closed_ ABSL_GUARDED_BY(mutex_) = false;
  int64_t inside_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<const void*> permits_ ABSL_GUARDED_BY(mutex_);
  std::vector<std::function<void()>> deferred_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> has_deferred_ = false;
};

// Python drops a foreign thread's state when its last PyGILState_Ensure is
// released, so this holds one more. It is made with the GIL.
class PersistentThreadState {
 public:
  PersistentThreadState() : state_(PyThreadState_Get()) { PyGILState_Ensure(); }
  PersistentThreadState(const PersistentThreadState&) = delete;
  PersistentThreadState& operator=(const PersistentThreadState&) = delete;
  ~PersistentThreadState() {
    if (!Gate::Get().Enter()) return;
    HangIfFinalizing([this] {
      PyEval_RestoreThread(state_);
      PyGILState_Release(PyGILState_UNLOCKED);
    });
    Gate::Get().Leave();
  }

 private:
  PyThreadState* state_;
};

absl::Status ShuttingDown() {
  return absl::CancelledError("Python is shutting down");
}

thread_local int callback_depth = 0;
// Whether it had a state before the outermost call.
thread_local bool has_own_state = false;

}  // namespace

absl::Status EnterInterpreter(absl::FunctionRef<absl::Status()> body) {
  if (!Gate::Get().Enter()) return ShuttingDown();
  if (callback_depth == 0)
    has_own_state = PyGILState_GetThisThreadState() != nullptr;
  const PyGILState_STATE before = HangIfFinalizing(PyGILState_Ensure);
  ++callback_depth;
  const absl::Cleanup leave = [&] {
    --callback_depth;
    PyGILState_Release(before);
    Gate::Get().Leave();
  };
  RunDeferredWork();
  return body();
}

Permit::Permit(const void* key, int64_t max_calls) : key_(key) {
  if (Gate::Get().TakePermit(key, max_calls, /*may_wait=*/false)) return;
  const ReleasedGil released;
  const internal::TraceScope waiting(internal::Meter::kAwaitingThreads);
  if (!Gate::Get().TakePermit(key, max_calls, /*may_wait=*/true))
    throw absl::BadStatusOrAccess(ShuttingDown());
}

Permit::~Permit() { Gate::Get().ReturnPermit(key_); }

void KeepThreadState() {
  if (has_own_state) return;
  thread_local const PersistentThreadState thread_state;
}

// PyGILState_Check says yes on every thread once a subinterpreter has existed.
bool HoldsGil() {
  if (Py_IsInitialized() == 0) return false;
#if PY_VERSION_HEX >= 0x030D0000
  return PyThreadState_GetUnchecked() != nullptr;
#else
  // Before 3.12 the current state is that of whichever thread has the GIL.
  const PyThreadState* const own = PyGILState_GetThisThreadState();
  return own != nullptr && own == _PyThreadState_UncheckedGet();
#endif
}

bool IsInCallback() { return callback_depth > 0; }

void ShutDownCallbacks() {
  // A call that takes longer may be waiting for something that never comes.
  constexpr std::chrono::seconds kGracePeriod{2};
  RunDeferredWork();
  const ReleasedGil released;
  Gate::Get().Close(std::chrono::steady_clock::now() + kGracePeriod);
}

void RunLaterWithGil(std::function<void()> work) {
  Gate::Get().Defer(std::move(work));
}

void RunDeferredWork() {
  for (const std::function<void()>& work : Gate::Get().TakeDeferred())
    HangIfFinalizing(std::cref(work));
}

}  // namespace mirrorfeed::python
