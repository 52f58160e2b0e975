#ifndef MIRRORFEED_STRATEGY_DELIVERY_READY_QUEUE_H_
#define MIRRORFEED_STRATEGY_DELIVERY_READY_QUEUE_H_

#include <atomic>
#include <cstdint>
#include <utility>

#include "strategy/src/delivery/slot.h"

namespace mirrorfeed::internal {

// The slots that wait for the trainer, oldest first. It takes no lock and no
// memory, so a ready step never waits for a thread that has lost its CPU. Any
// thread may push, and one at a time may pop.
class ReadyQueue {
 public:
  int64_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void Push(Slot& slot) {
    slot.next_ready = newest_;
    while (!newest_.compare_exchange_weak(slot.next_ready, &slot)) continue;
    ++size_;
  }

  // It must not be empty.
  Slot& Pop() {
    if (oldest_ == nullptr) {
      for (Slot* slot = newest_.exchange(nullptr); slot != nullptr;) {
        Slot* const older = std::exchange(slot->next_ready, oldest_);
        oldest_ = std::exchange(slot, older);
      }
    }
    --size_;
    return *std::exchange(oldest_, oldest_->next_ready);
  }

 private:
  // Two lists: what has been pushed, and what Pop has taken over and reversed.
  std::atomic<Slot*> newest_ = nullptr;
  Slot* oldest_ = nullptr;
  std::atomic<int64_t> size_ = 0;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_READY_QUEUE_H_
