#ifndef MIRRORFEED_RUNTIME_EXECUTOR_IO_THREADS_H_
#define MIRRORFEED_RUNTIME_EXECUTOR_IO_THREADS_H_

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace mirrorfeed::internal {

// Threads for work that may block, which oneTBB's must not. They start when
// there is work for them. Thread-safe.
class IoThreads {
 public:
  explicit IoThreads(int max_threads) : max_threads_(max_threads) {}
  // Waits for the work that has begun, and drops the rest.
  ~IoThreads();

  // `work` must not throw. It may never run, so nobody may wait for it to
  // begin.
  void Submit(std::function<void()> work);

 private:
  void Serve();

  const size_t max_threads_;
  std::mutex mutex_;
  std::condition_variable wake_;
  std::deque<std::function<void()>> queue_;
  size_t idle_ = 0;
  bool closing_ = false;
  std::vector<std::jthread> threads_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_EXECUTOR_IO_THREADS_H_
