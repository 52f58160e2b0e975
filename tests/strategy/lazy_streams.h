// The streams of the fake CUDA.
//
// A stream runs only when somebody waits for it, and only as far as that wait
// needs. So each is as late, and as far out of step with the others, as CUDA
// allows, and a missing wait shows on every run. The owner's mutex guards all
// calls.

#ifndef MIRRORFEED_TESTS_STRATEGY_LAZY_STREAMS_H_
#define MIRRORFEED_TESTS_STRATEGY_LAZY_STREAMS_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <vector>

namespace mirrorfeed::test {

// Memory that a piece of work reads or writes.
struct Access {
  const void* data = nullptr;
  int64_t bytes = 0;
  bool writes = false;
};

class LazyStreams {
 public:
  using Lock = std::unique_lock<std::mutex>;
  struct Queue;

  // The first `count` pieces of work of a stream: what an event stands for.
  struct Mark {
    std::shared_ptr<Queue> queue = nullptr;
    int64_t count = 0;
  };

  struct Work {
    Mark after = {};
    // As far as they are known when it is queued.
    std::vector<Access> accesses = {};
    // It is given the lock, so that it can let go of it around a user's code.
    std::function<void(const Work&, Lock&)> run = nullptr;
    // Set by Push. `number` counts over all streams.
    int device = 0;
    int64_t number = 0;
  };

  struct Queue {
    int device = 0;
    std::deque<Work> waiting;
    int64_t finished = 0;
    bool is_running = false;
  };

  std::shared_ptr<Queue> Create(int device);
  void Push(Queue& queue, Work work);
  static Mark EndOf(const std::shared_ptr<Queue>& queue);

  // Runs, on this thread, the work up to `mark` and all that it waits for.
  void Reach(const Mark& mark, Lock& lock);
  void FinishAll(Lock& lock);
  void FinishDevice(int device, Lock& lock);

  // Whether work that was queued before `work` has yet to touch this memory, in
  // a way that makes their order matter. Had `work` waited for it, it would
  // have run by now.
  bool Overtakes(const Work& work, const Access& access) const;
  bool IsInUse(const void* data, int64_t bytes) const;

 private:
  std::vector<std::shared_ptr<Queue>> queues_;
  int64_t pushed_ = 0;
  std::condition_variable progressed_;
};

}  // namespace mirrorfeed::test

#endif  // MIRRORFEED_TESTS_STRATEGY_LAZY_STREAMS_H_
