// Parallel loops that run in the background, and that their owner can always
// finish alone: nothing waits for a worker that may never come.

#ifndef MIRRORFEED_RUNTIME_EXECUTOR_EXECUTOR_H_
#define MIRRORFEED_RUNTIME_EXECUTOR_EXECUTOR_H_

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "base/interface/feed_context.h"
#include "runtime/interface/executor/io_threads.h"
#include "runtime/interface/executor/workers.h"

namespace mirrorfeed::internal {

// Numbered tasks, which threads claim in order. Thread-safe.
class Job {
 public:
  // `run` must not throw. It is not called once the job is done.
  Job(int64_t tasks, std::function<void(int64_t)> run)
      : tasks_(tasks), run_(std::move(run)), unfinished_(tasks) {}

  // That of the thread that made it.
  const std::shared_ptr<FeedContext>& feed_context() const {
    return feed_context_;
  }

  int64_t tasks() const { return tasks_; }
  bool has_unclaimed() const { return next_ < tasks_; }
  bool done() const { return unfinished_ == 0; }

  // Runs a task on this thread, or returns false if all have been claimed.
  bool RunOne();
  // Runs what is left, and waits for the tasks that others have claimed.
  void Finish();
  // Drops the tasks that nobody has claimed.
  void Cancel();

 private:
  void Retire(int64_t count);

  const int64_t tasks_;
  const std::function<void(int64_t)> run_;
  const std::shared_ptr<FeedContext> feed_context_ = FeedContext::Current();
  std::atomic<int64_t> next_ = 0;
  std::atomic<int64_t> unfinished_;
  std::mutex mutex_;
  std::condition_variable finished_;
};

// Shares workers among jobs, oldest first. Thread-safe.
class Executor {
 public:
  // `threads` counts a job's owner.
  explicit Executor(int threads);

  int threads() const { return workers_.count() + 1; }

  // Lets workers join `job`, until it has `max_threads` with its owner.
  void Share(std::shared_ptr<Job> job, int64_t max_threads);

  // Runs a job of those tasks to its end, with all the workers that come.
  void Run(int64_t tasks, std::function<void(int64_t)> run);

  // As many again at most, for reading files.
  IoThreads& io() { return io_; }

 private:
  struct JobQueue;

  // Shared with workers, who may leave after the executor is gone.
  std::shared_ptr<JobQueue> jobs_;
  Workers workers_;
  IoThreads io_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_EXECUTOR_EXECUTOR_H_
