#ifndef MIRRORFEED_STRATEGY_UPLOAD_H_
#define MIRRORFEED_STRATEGY_UPLOAD_H_

#include <cstddef>
#include <cstdint>
#include <span>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "devices/interface/device.h"
#include "runtime/interface/executor/executor.h"

namespace mirrorfeed::internal {

struct UploadTarget {
  Device* device;
  Stream* stream;
  std::byte* to;
};

// Copies pageable memory to some devices at once, after their streams' work,
// and waits. It frees pinned memory, so a feed's thread must not call it.
absl::Status Upload(std::span<const UploadTarget> targets, Executor& executor,
                    const void* from, int64_t bytes,
                    int64_t max_pinned = kUnbounded);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_UPLOAD_H_
