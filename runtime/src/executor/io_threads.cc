#include "runtime/interface/executor/io_threads.h"

#include <sched.h>

#include <functional>
#include <mutex>
#include <utility>

#include "base/interface/thread_name.h"

namespace mirrorfeed::internal {

IoThreads::~IoThreads() {
  {
    const std::lock_guard lock(mutex_);
    closing_ = true;
  }
  wake_.notify_all();
  threads_.clear();
}

void IoThreads::Submit(std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  if (closing_) return;
  queue_.push_back(std::move(work));
  if (queue_.size() > idle_ && threads_.size() < max_threads_) {
    threads_.emplace_back([this] { Serve(); });
  }
  wake_.notify_one();
}

void IoThreads::Serve() {
  NameThisThread(kReadThread);
  // So that waking does not displace the feed's own thread, which all others
  // wait for. Its share of the CPU stays the same, and a refusal does no harm.
  const sched_param no_priority = {};
  sched_setscheduler(0, SCHED_BATCH, &no_priority);
  std::unique_lock lock(mutex_);
  while (true) {
    ++idle_;
    wake_.wait(lock, [this] { return closing_ || !queue_.empty(); });
    --idle_;
    if (closing_) return;
    std::function<void()> work = std::move(queue_.front());
    queue_.pop_front();
    lock.unlock();
    std::exchange(work, nullptr)();
    lock.lock();
  }
}

}  // namespace mirrorfeed::internal
