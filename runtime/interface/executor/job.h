// A parallel loop that its owner can always finish alone, so that nothing waits
// for a worker that may never come.

#ifndef MIRRORFEED_RUNTIME_EXECUTOR_JOB_H_
#define MIRRORFEED_RUNTIME_EXECUTOR_JOB_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/interface/feed_context.h"
#include "base/interface/mutex.h"

namespace mirrorfeed::internal {

// In place of a NUMA node that is not known, or does not matter.
inline constexpr int kAnyNumaNode = -1;

// Numbered tasks, which threads claim in order. Thread-safe.
class Job {
 public:
  // Consecutive tasks that write the memory of one NUMA node.
  struct Partition {
    int64_t tasks;
    int numa_node = kAnyNumaNode;
  };

  // `run` must not throw. It is not called once the job is done.
  Job(int64_t tasks, std::function<void(int64_t)> run);
  // `on_done` is called once the job is done, by the thread that made it so. It
  // must not throw either, and is not called if there are no tasks.
  Job(std::span<const Partition> partitions, std::function<void(int64_t)> run,
      std::function<void()> on_done);

  // That of the thread that made it.
  const std::shared_ptr<FeedContext>& feed_context() const {
    return feed_context_;
  }
  int64_t tasks() const { return tasks_; }
  bool has_unclaimed() const;
  bool done() const { return unfinished_ == 0; }
  // Whether `on_done` has returned too.
  bool has_ended() const { return has_ended_; }

  // Runs a task on this thread, or returns false if all have been claimed. It
  // takes those of the thread's NUMA node first, and then any other's.
  bool RunOne();
  bool RunOneNear(int numa_node);

  // Runs what is left, and waits for the tasks that others have claimed.
  void Finish();

  // Drops the tasks that nobody has claimed.
  void Cancel();

 private:
  struct Queue {
    std::atomic<int64_t> next = 0;
    int64_t end = 0;
    int numa_node = kAnyNumaNode;
  };

  bool RunOneOf(Queue& queue);
  void Retire(int64_t count);

  int64_t tasks_ = 0;
  std::vector<Queue> queues_;
  const std::function<void(int64_t)> run_;
  const std::function<void()> on_done_;
  const std::shared_ptr<FeedContext> feed_context_ = FeedContext::Current();
  std::atomic<int64_t> unfinished_;
  std::atomic<bool> has_ended_;
  // Only for the wait on `unfinished_`.
  Mutex mutex_;
  CondVar finished_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_EXECUTOR_JOB_H_
