// The rules by which the engine's threads and the interpreter keep out of each
// other's way:
//
// - No thread waits for the engine while it holds the GIL.
// - No destructor waits for the GIL, since the engine may hold a lock then.
// - No thread of the engine enters an interpreter that is shutting down.

#ifndef MIRRORFEED_PYTHON_INTERPRETER_H_
#define MIRRORFEED_PYTHON_INTERPRETER_H_

#include <cxxabi.h>
#include <nanobind/nanobind.h>
#include <unistd.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"

namespace mirrorfeed::python {

namespace nb = nanobind;

// For a call that may take the GIL. Before 3.14, Python ends a thread that does
// so at shutdown by unwinding its stack, which our frames would not survive.
template <typename Call>
auto HangIfFinalizing(Call call) -> decltype(call()) {
  try {
    return call();
  } catch (const abi::__forced_unwind&) {
    while (true) pause();
  }
}

// As nb::gil_scoped_release, but safe at shutdown.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    HangIfFinalizing([this] { PyEval_RestoreThread(state_); });
  }

 private:
  PyThreadState* state_;
};

// Calls `body` with the GIL, which the caller does not hold. It is Cancelled if
// the interpreter is shutting down.
absl::Status EnterInterpreter(absl::FunctionRef<absl::Status()> body);

// The right to make one of at most `max_calls` calls with the same `key`. Take
// it within EnterInterpreter. It waits without the GIL, and at shutdown throws
// BadStatusOrAccess.
class Permit {
 public:
  Permit(const void* key, int64_t max_calls);
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit();

 private:
  const void* key_;
};

// Keeps this thread's state in the interpreter until it ends, and so what a
// user has put in a threading.local. The thread then takes the GIL as it ends,
// so it must not be one that a step's destructor may join.
void KeepThreadState();

// Whether this thread is within such a call.
bool IsInCallback();

bool HoldsGil();

// Refuses all further calls, and waits a short time for those that are running.
void ShutDownCallbacks();

// Has `work` called soon, on some thread that holds the GIL. It does not wait.
void RunLaterWithGil(std::function<void()> work);
// Calls all such work now. The caller holds the GIL.
void RunDeferredWork();

// Owns a value whose destructor needs the GIL. Any thread may let go of it.
template <typename T>
std::shared_ptr<T> ShareAcrossThreads(T value) {
  return {new T(std::move(value)),
          [](T* owned) { RunLaterWithGil([owned] { delete owned; }); }};
}

}  // namespace mirrorfeed::python

#endif  // MIRRORFEED_PYTHON_INTERPRETER_H_
