#include "python/src/blocking.h"

#include <future>
#include <optional>
#include <system_error>
#include <thread>

#include "io/interface/environment.h"
#include "python/src/interpreter.h"

namespace mirrorfeed::python {
namespace {

// It is ready once `work` has run, and what that owned has gone.
std::future<void> StartDetached(std::function<void()> work) {
  std::promise<void> done;
  std::future<void> future = done.get_future();
  std::thread([work = std::move(work), done = std::move(done)]() mutable {
    work();
    work = nullptr;
    done.set_value();
  }).detach();
  return future;
}

bool IsDoneWithin(const std::future<void>& future,
                  std::chrono::milliseconds time) {
  const ReleasedGil released;
  return future.wait_for(time) == std::future_status::ready;
}

}  // namespace

void CheckSignals() {
  RunDeferredWork();
  if (HangIfFinalizing(PyErr_CheckSignals) != 0) throw nb::python_error();
}

void RunOnThread(std::function<void()> work,
                 const std::function<void()>& on_interrupt) {
  internal::RefreshEnvironment();
  // No signal comes to the engine's threads, and an inner pipeline takes its
  // seeds from the thread that builds it.
  if (IsInCallback()) {
    const ReleasedGil released;
    work();
    return;
  }
  const std::future<void> done = StartDetached(std::move(work));
  try {
    while (!IsDoneWithin(done, kSignalPeriod)) CheckSignals();
  } catch (const nb::python_error&) {
    const ReleasedGil released;
    if (on_interrupt != nullptr) on_interrupt();
    throw;
  }
}

void DestroyOnThread(const std::function<void()>& destroy) {
  constexpr std::chrono::seconds kGracePeriod{2};
  std::optional<ReleasedGil> released;
  if (HoldsGil()) released.emplace();
  try {
    const std::future<void> done = StartDetached(destroy);
    if (!IsInCallback()) done.wait_for(kGracePeriod);
  } catch (const std::system_error&) {  // The process can have no more threads.
    if (!IsInCallback()) destroy();
  }
}

}  // namespace mirrorfeed::python
