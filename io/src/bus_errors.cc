#include "io/interface/bus_errors.h"

#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>

#include "base/interface/fork.h"
#include "base/interface/mutex.h"

namespace mirrorfeed::internal {

// The handler walks these with no lock, so they are reused and never freed.
struct BusErrorGuard::Range {
  std::atomic<uintptr_t> begin = 0;  // 0 while it is not in use.
  std::atomic<size_t> size = 0;
  std::atomic<bool> has_faulted = false;
  Range* next = nullptr;
  Range* next_unused = nullptr;
};

namespace {

using Range = BusErrorGuard::Range;
using SignalAction = struct sigaction;

// Held for all changes to the variables below. The handler reads without it.
Mutex& GuardsMutex() { return ForkSafeMutex<BusErrorGuard>(); }
std::atomic<Range*> all_ranges = nullptr;
Range* unused_ranges ABSL_GUARDED_BY(GuardsMutex()) = nullptr;

// A trainer's handler often calls the one that it replaced, which is ours. So
// each handler that we replace gets an instance of ours that passes signals on
// to it, and the chain has no loop.
constexpr size_t kHandlerInstances = 8;
std::array<SignalAction, kHandlerInstances> replaced_actions;
size_t instances_in_use ABSL_GUARDED_BY(GuardsMutex()) = 0;

bool ReplaceWithZeros(uintptr_t address) {
  for (Range* range = all_ranges; range != nullptr; range = range->next) {
    const uintptr_t begin = range->begin;
    const size_t size = range->size;
    if (begin == 0 || address - begin >= size || range->begin != begin)
      continue;
    range->has_faulted = true;
    const int own_errno = errno;
    // Not through mmap(), which libraries hook with code that takes locks.
    const bool is_mapped =
        syscall(SYS_mmap, begin, size, PROT_READ,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != -1;
    errno = own_errno;
    return is_mapped;
  }
  return false;
}

void PassOn(const SignalAction& action, siginfo_t* info, void* context) {
  const bool was_sent = info->si_code <= 0;
  if (action.sa_handler == SIG_IGN && was_sent) return;
  const bool is_default =
      action.sa_handler == SIG_DFL || action.sa_handler == SIG_IGN;
  if (is_default || (action.sa_flags & SA_RESETHAND) != 0)
    std::signal(SIGBUS, SIG_DFL);
  if (is_default) {
    // A fault comes again by itself once this returns.
    if (was_sent || info->si_code == BUS_MCEERR_AO) std::raise(SIGBUS);
  } else if ((action.sa_flags & SA_SIGINFO) != 0) {
    action.sa_sigaction(SIGBUS, info, context);
  } else {
    action.sa_handler(SIGBUS);
  }
}

template <size_t kInstance>
void HandleBusError(int /*signal*/, siginfo_t* info, void* context) {
  if (info->si_code != BUS_ADRERR ||
      !ReplaceWithZeros(reinterpret_cast<uintptr_t>(info->si_addr)))
    PassOn(replaced_actions[kInstance], info, context);
}

constexpr auto kHandlers = []<size_t... kAll>(std::index_sequence<kAll...>) {
  return std::array{&HandleBusError<kAll>...};
}(std::make_index_sequence<kHandlerInstances>());

}  // namespace

BusErrorGuard::BusErrorGuard(std::span<const std::byte> mapping) {
  InstallBusErrorHandler();
  const MutexLock lock(GuardsMutex());
  if (unused_ranges == nullptr)
    all_ranges = unused_ranges = new Range{.next = all_ranges};
  range_ = std::exchange(unused_ranges, unused_ranges->next_unused);
  range_->has_faulted = false;
  range_->size = mapping.size();
  range_->begin = reinterpret_cast<uintptr_t>(mapping.data());
}

BusErrorGuard::~BusErrorGuard() {
  const MutexLock lock(GuardsMutex());
  range_->begin = 0;
  range_->next_unused = std::exchange(unused_ranges, range_);
}

bool BusErrorGuard::has_faulted() const { return range_->has_faulted; }

void InstallBusErrorHandler() {
  const MutexLock lock(GuardsMutex());
  SignalAction current = {};
  sigaction(SIGBUS, nullptr, &current);
  size_t instance = 0;
  for (; instance < instances_in_use; ++instance) {
    if (current.sa_sigaction == kHandlers[instance]) return;
    if (current.sa_handler == replaced_actions[instance].sa_handler) break;
  }
  if (instance == kHandlerInstances) return;
  if (instance == instances_in_use)
    replaced_actions[instances_in_use++] = current;
  SignalAction ours = current;
  ours.sa_sigaction = kHandlers[instance];
  ours.sa_flags =
      SA_SIGINFO | SA_ONSTACK | (current.sa_flags & (SA_NODEFER | SA_RESTART));
  sigaction(SIGBUS, &ours, nullptr);
}

void UnblockBusErrors() {
  sigset_t bus_error;
  sigemptyset(&bus_error);
  sigaddset(&bus_error, SIGBUS);
  pthread_sigmask(SIG_UNBLOCK, &bus_error, nullptr);
}

bool BlocksBusErrors() {
  sigset_t blocked;
  pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
  return sigismember(&blocked, SIGBUS) != 0;
}

}  // namespace mirrorfeed::internal
