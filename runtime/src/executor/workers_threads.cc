#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "runtime/interface/executor/workers.h"

namespace mirrorfeed::internal {

struct Workers::Pool {
  void Serve(const std::stop_token& stop) {
    std::unique_lock lock(mutex);
    while (wake.wait(lock, stop, [this] { return calls > 0; })) {
      --calls;
      lock.unlock();
      work();
      lock.lock();
    }
  }

  std::mutex mutex;
  std::condition_variable_any wake;
  std::function<void()> work;
  int calls = 0;
  std::vector<std::jthread> threads;
};

Workers::Workers(int wanted, std::function<void()> work)
    : pool_(std::make_unique<Pool>()), count_(wanted) {
  pool_->work = std::move(work);
  for (int i = 0; i < count_; ++i) {
    pool_->threads.emplace_back(
        [pool = pool_.get()](const std::stop_token& stop) {
          pool->Serve(stop);
        });
  }
}

Workers::~Workers() = default;

void Workers::Call() {
  const std::lock_guard lock(pool_->mutex);
  ++pool_->calls;
  pool_->wake.notify_one();
}

}  // namespace mirrorfeed::internal
