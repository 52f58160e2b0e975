#ifndef MIRRORFEED_STRATEGY_DELIVERY_SLOT_THREAD_H_
#define MIRRORFEED_STRATEGY_DELIVERY_SLOT_THREAD_H_

#include <functional>
#include <string_view>
#include <thread>
#include <vector>

#include "base/interface/mutex.h"
#include "devices/interface/device.h"
#include "strategy/src/delivery/ring.h"

namespace mirrorfeed::internal {

// A thread that handles a feed's slots in the order in which they come, and may
// call one device and wait for it. Thread-safe.
class SlotThread {
 public:
  // `handle` must not throw. If the thread cannot use the device, that fails
  // the ring, and slots are still handled.
  SlotThread(std::string_view name, Ring& ring, Device& device,
             std::function<void(Slot&)> handle);
  // No slot may be waiting.
  ~SlotThread();

  void Push(Slot& slot);

 private:
  // Null once it is closing.
  Slot* AwaitSlot();

  Mutex mutex_;
  CondVar has_slot_;
  // It has room for all slots, so that Push cannot fail.
  std::vector<Slot*> slots_ ABSL_GUARDED_BY(mutex_);
  bool is_closing_ ABSL_GUARDED_BY(mutex_) = false;
  std::jthread thread_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_DELIVERY_SLOT_THREAD_H_
