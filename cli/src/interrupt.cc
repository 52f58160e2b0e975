#include "cli/src/interrupt.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>
#include <optional>

#include "cli/src/stopwatch.h"

namespace mirrorfeed::cli {
namespace {

sigset_t StopSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  return signals;
}

}  // namespace

Interrupt::Interrupt() {
  const sigset_t signals = StopSignals();
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  watcher_ =
      std::jthread([this](const std::stop_token& closing) { Watch(closing); });
}

Interrupt::~Interrupt() {
  watcher_.request_stop();
  pthread_kill(watcher_.native_handle(), SIGINT);  // Only ends its wait.
}

void Interrupt::StopWithOthers() {
  int none = 0;
  signal_.compare_exchange_strong(none, SIGTERM);
}

void Interrupt::Watch(const std::stop_token& closing) {
  // `timeout` and launchers signal a process and then its group, which is one
  // request.
  constexpr double kRepeatSeconds = 1;
  const sigset_t signals = StopSignals();
  std::optional<Stopwatch> since_first;
  int received = 0;
  while (sigwait(&signals, &received) == 0 && !closing.stop_requested()) {
    if (!since_first) {
      since_first.emplace();
      signal_ = received;
      source_.request_stop();
    } else if (since_first->seconds() > kRepeatSeconds) {
      std::_Exit(128 + received);
    }
  }
}

}  // namespace mirrorfeed::cli
