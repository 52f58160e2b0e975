#include "runtime/interface/executor/job.h"

#include <sched.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <chrono>
#include <thread>
#include <utility>

#include "base/interface/trace_scope.h"

namespace mirrorfeed::internal {
namespace {

// A last task usually ends sooner than a sleeping thread could be woken.
constexpr std::chrono::microseconds kSpinTime{50};

int CurrentNumaNode() {
  unsigned int node = 0;
  return getcpu(nullptr, &node) == 0 ? static_cast<int>(node) : kAnyNumaNode;
}

}  // namespace

Job::Job(int64_t tasks, std::function<void(int64_t)> run)
    : Job(std::array{Partition{tasks}}, std::move(run), nullptr) {}

Job::Job(std::span<const Partition> partitions,
         std::function<void(int64_t)> run, std::function<void()> on_done)
    : queues_(partitions.size()),
      run_(std::move(run)),
      on_done_(std::move(on_done)) {
  for (size_t i = 0; i < partitions.size(); ++i) {
    queues_[i].next = tasks_;
    queues_[i].end = tasks_ += partitions[i].tasks;
    queues_[i].numa_node = partitions[i].numa_node;
  }
  unfinished_ = tasks_;
  has_ended_ = tasks_ == 0;
}

bool Job::has_unclaimed() const {
  return std::ranges::any_of(
      queues_, [](const Queue& queue) { return queue.next < queue.end; });
}

bool Job::RunOne() {
  return RunOneNear(queues_.size() > 1 ? CurrentNumaNode() : kAnyNumaNode);
}

bool Job::RunOneNear(int numa_node) {
  for (Queue& queue : queues_) {
    if (queue.numa_node == numa_node && RunOneOf(queue)) return true;
  }
  return std::ranges::any_of(queues_,
                             [this](Queue& queue) { return RunOneOf(queue); });
}

void Job::Finish() {
  while (RunOne()) {
  }
  if (done()) return;
  const TraceScope waiting(Meter::kAwaitingThreads);
  const auto give_up = std::chrono::steady_clock::now() + kSpinTime;
  while (!done() && std::chrono::steady_clock::now() < give_up)
    std::this_thread::yield();
  const MutexLock lock(mutex_);
  while (!done()) finished_.Wait(mutex_);
}

void Job::Cancel() {
  int64_t dropped = 0;
  for (Queue& queue : queues_)
    dropped += std::max<int64_t>(queue.end - queue.next.exchange(queue.end), 0);
  if (dropped > 0) Retire(dropped);
}

bool Job::RunOneOf(Queue& queue) {
  if (queue.next >= queue.end) return false;
  const int64_t task = queue.next++;
  if (task >= queue.end) return false;
  run_(task);
  Retire(1);
  return true;
}

void Job::Retire(int64_t count) {
  const int64_t left = unfinished_ -= count;
  assert(left >= 0);
  if (left > 0) return;
  {
    const MutexLock lock(mutex_);
    finished_.NotifyAll();
  }
  if (on_done_ == nullptr) return;
  on_done_();
  has_ended_ = true;
}

}  // namespace mirrorfeed::internal
