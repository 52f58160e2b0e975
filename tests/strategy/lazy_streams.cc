#include "tests/strategy/lazy_streams.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace mirrorfeed::test {
namespace {

bool Conflict(const Access& a, const Access& b) {
  const auto a_begin = reinterpret_cast<intptr_t>(a.data);
  const auto b_begin = reinterpret_cast<intptr_t>(b.data);
  return (a.writes || b.writes) &&
         std::max(a_begin, b_begin) <
             std::min(a_begin + a.bytes, b_begin + b.bytes);
}

bool HasConflictBefore(const LazyStreams::Queue& queue, int64_t number,
                       const Access& access) {
  for (const LazyStreams::Work& work : queue.waiting) {
    if (work.number >= number) return false;
    for (const Access& other : work.accesses) {
      if (Conflict(access, other)) return true;
    }
  }
  return false;
}

}  // namespace

std::shared_ptr<LazyStreams::Queue> LazyStreams::Create(int device) {
  std::erase_if(queues_, [](const std::shared_ptr<Queue>& queue) {
    return queue.use_count() == 1 && queue->waiting.empty();
  });
  queues_.push_back(std::make_shared<Queue>());
  queues_.back()->device = device;
  return queues_.back();
}

void LazyStreams::Push(Queue& queue, Work work) {
  work.device = queue.device;
  work.number = pushed_++;
  queue.waiting.push_back(std::move(work));
}

LazyStreams::Mark LazyStreams::EndOf(const std::shared_ptr<Queue>& queue) {
  return {queue, queue->finished + std::ssize(queue->waiting)};
}

void LazyStreams::Reach(const Mark& mark, Lock& lock) {
  // A copy, because its event may be recorded again while the lock is let go.
  const auto [queue, count] = Mark(mark);
  while (queue != nullptr && queue->finished < count) {
    if (queue->is_running) {
      progressed_.wait(lock);
      continue;
    }
    const Work& work = queue->waiting.front();
    if (work.after.queue && work.after.queue->finished < work.after.count) {
      Reach(work.after, lock);
      continue;
    }
    queue->is_running = true;
    if (work.run) work.run(work, lock);
    queue->is_running = false;
    queue->waiting.pop_front();
    ++queue->finished;
    progressed_.notify_all();
  }
}

void LazyStreams::FinishAll(Lock& lock) {
  for (const auto& queue : std::vector(queues_)) Reach(EndOf(queue), lock);
}

void LazyStreams::FinishDevice(int device, Lock& lock) {
  for (const auto& queue : std::vector(queues_)) {
    if (queue->device == device) Reach(EndOf(queue), lock);
  }
}

bool LazyStreams::Overtakes(const Work& work, const Access& access) const {
  return std::ranges::any_of(queues_, [&](const auto& queue) {
    return queue->device == work.device &&
           HasConflictBefore(*queue, work.number, access);
  });
}

bool LazyStreams::IsInUse(const void* data, int64_t bytes) const {
  return std::ranges::any_of(queues_, [&](const auto& queue) {
    return HasConflictBefore(*queue, pushed_, {data, bytes, /*writes=*/true});
  });
}

}  // namespace mirrorfeed::test
