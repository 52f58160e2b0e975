#include "cli/src/interrupt.h"

#include <pthread.h>

#include <csignal>
#include <cstdlib>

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

void Interrupt::Watch(const std::stop_token& closing) {
  const sigset_t signals = StopSignals();
  int received = 0;
  while (sigwait(&signals, &received) == 0 && !closing.stop_requested()) {
    if (signal_.exchange(received) != 0) std::_Exit(128 + received);
    source_.request_stop();
  }
}

}  // namespace mirrorfeed::cli
