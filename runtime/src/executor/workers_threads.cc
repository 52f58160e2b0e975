#include <condition_variable>
#include <deque>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/src/executor/workers.h"

namespace mirrorfeed::internal {

struct Workers::Pool {
  void Serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex);
    while (wake.wait(lock, stop, [this] { return !queue.empty(); })) {
      const std::function<void()> work = std::move(queue.front());
      queue.pop_front();
      lock.unlock();
      work();
      lock.lock();
    }
  }

  std::mutex mutex;
  std::condition_variable_any wake;
  std::deque<std::function<void()>> queue;
  std::vector<std::jthread> threads;
};

Workers::Workers(int wanted) : pool_(std::make_unique<Pool>()), count_(wanted) {
  for (int i = 0; i < count_; ++i) {
    pool_->threads.emplace_back(
        [pool = pool_.get()](const std::stop_token& stop) {
          pool->Serve(stop);
        });
  }
}

Workers::~Workers() = default;

void Workers::Enqueue(std::function<void()> work) {
  const std::lock_guard lock(pool_->mutex);
  pool_->queue.push_back(std::move(work));
  pool_->wake.notify_one();
}

}  // namespace mirrorfeed::internal
