#ifndef MIRRORFEED_STRATEGY_SRC_DEVICES_UPLOAD_H_
#define MIRRORFEED_STRATEGY_SRC_DEVICES_UPLOAD_H_

#include <cstddef>
#include <cstdint>

#include "absl/status/status.h"
#include "base/src/arithmetic.h"
#include "runtime/src/executor/executor.h"
#include "strategy/src/devices/device.h"

namespace mirrorfeed::internal {

// Copies pageable memory to a device, after the stream's work, and waits.
absl::Status Upload(Device& device, Stream& stream, Executor& executor,
                    std::byte* to, const void* from, int64_t bytes,
                    int64_t most_pinned = kUnbounded);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_SRC_DEVICES_UPLOAD_H_
