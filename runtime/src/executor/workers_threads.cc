#include <functional>
#include <memory>
#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "base/interface/mutex.h"
#include "runtime/interface/executor/workers.h"

namespace mirrorfeed::internal {

struct Workers::Pool {
  void Serve(const std::stop_token& stop) {
    const WakeOnStop wake_on_stop(stop, mutex, wake);
    while (AwaitCall(stop)) work();
  }

  bool AwaitCall(const std::stop_token& stop) {
    const MutexLock lock(mutex);
    while (calls == 0 && !stop.stop_requested()) wake.Wait(mutex);
    if (calls == 0) return false;
    --calls;
    return true;
  }

  Mutex mutex;
  CondVar wake;
  std::function<void()> work;
  int calls ABSL_GUARDED_BY(mutex) = 0;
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
  const MutexLock lock(pool_->mutex);
  ++pool_->calls;
  pool_->wake.NotifyOne();
}

}  // namespace mirrorfeed::internal
