#include "strategy/src/delivery/slot_thread.h"

#include <cassert>
#include <utility>

#include "base/interface/thread_name.h"
#include "base/interface/trace_scope.h"
#include "io/interface/bus_errors.h"
#include "strategy/src/plan/ring_size.h"

namespace mirrorfeed::internal {

namespace {

std::vector<Slot*> RoomForAllSlots() {
  std::vector<Slot*> slots;
  slots.reserve(kMaxSlots);
  return slots;
}

}  // namespace

SlotThread::SlotThread(std::string_view name, Ring& ring, Device& device,
                       std::function<void(Slot&)> handle)
    : slots_(RoomForAllSlots()),
      thread_([this, name, &ring, &device, handle = std::move(handle)] {
        NameThisThread(name);
        UnblockBusErrors();
        if (const absl::Status status = device.AttachThread(); !status.ok())
          ring.Fail(status);
        while (Slot* const slot = AwaitSlot()) {
          const ContextScope work(ring.plan().feed_context);
          handle(*slot);
        }
      }) {}

SlotThread::~SlotThread() {
  const MutexLock lock(mutex_);
  assert(slots_.empty());
  is_closing_ = true;
  has_slot_.NotifyOne();
}

void SlotThread::Push(Slot& slot) {
  {
    const MutexLock lock(mutex_);
    slots_.push_back(&slot);
  }
  has_slot_.NotifyOne();
}

Slot* SlotThread::AwaitSlot() {
  const MutexLock lock(mutex_);
  while (slots_.empty() && !is_closing_) has_slot_.Wait(mutex_);
  if (slots_.empty()) return nullptr;
  Slot* const slot = slots_.front();
  slots_.erase(slots_.begin());
  return slot;
}

}  // namespace mirrorfeed::internal
