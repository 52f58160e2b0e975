// Reading a mapped page that its file no longer has raises SIGBUS. For our own
// mappings that becomes a flag. Any other SIGBUS goes to the trainer's handler.

#ifndef MIRRORFEED_IO_BUS_ERRORS_H_
#define MIRRORFEED_IO_BUS_ERRORS_H_

#include <cstddef>
#include <span>

namespace mirrorfeed::internal {

// While it lives, a bus error within `mapping` turns all of that into zeros,
// and the read goes on. Thread-safe.
class BusErrorGuard {
 public:
  explicit BusErrorGuard(std::span<const std::byte> mapping);
  BusErrorGuard(const BusErrorGuard&) = delete;
  BusErrorGuard& operator=(const BusErrorGuard&) = delete;
  ~BusErrorGuard();

  // It is true before any thread can see those zeros.
  bool has_faulted() const;

  struct Range;

 private:
  Range* range_;
};

// Puts our handler in front of one that the trainer has installed since.
void InstallBusErrorHandler();

// The system kills a process whose thread has a bus error while it blocks the
// signal, and our threads inherit the trainer's mask.
void UnblockBusErrors();
bool BlocksBusErrors();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_IO_BUS_ERRORS_H_
