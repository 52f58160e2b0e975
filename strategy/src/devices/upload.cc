#include "strategy/src/devices/upload.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>

#include "absl/cleanup/cleanup.h"
#include "absl/status/status.h"
#include "base/src/arithmetic.h"
#include "base/src/buffer.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

void CopyInParallel(Executor& executor, std::byte* to, const std::byte* from,
                    int64_t bytes) {
  constexpr int64_t kTaskBytes = int64_t{256} << 10;
  const auto job =
      std::make_shared<Job>(CeilDivide(bytes, kTaskBytes), [=](int64_t task) {
        const int64_t first = task * kTaskBytes;
        std::memcpy(to + first, from + first,
                    std::min(kTaskBytes, bytes - first));
      });
  executor.Share(job, job->tasks());
  job->Finish();
}

}  // namespace

absl::Status Upload(Device& device, Stream& stream, Executor& executor,
                    std::byte* to, const void* from, int64_t bytes,
                    int64_t most_pinned) {
  // It goes through two pinned buffers in turn.
  const int64_t bounce_bytes =
      std::clamp<int64_t>(most_pinned / 2, 1 << 12, 8 << 20);
  struct Bounce {
    Buffer pinned;
    std::unique_ptr<Event> emptied;
  };
  std::array<Bounce, 2> bounces;
  // On every way out, before the buffers go.
  const absl::Cleanup settle = [&stream] {
    stream.Synchronize().IgnoreError();
  };
  for (int64_t done = 0; done < bytes; done += bounce_bytes) {
    const int64_t count = std::min(bounce_bytes, bytes - done);
    Bounce& bounce = bounces[done / bounce_bytes % bounces.size()];
    if (bounce.emptied == nullptr) {
      MF_ASSIGN_OR_RETURN(bounce.pinned, device.AllocatePinned(count));
      MF_ASSIGN_OR_RETURN(bounce.emptied, device.CreateEvent());
    }
    MF_RETURN_IF_ERROR(bounce.emptied->Synchronize());
    CopyInParallel(executor, bounce.pinned.data(),
                   static_cast<const std::byte*>(from) + done, count);
    MF_RETURN_IF_ERROR(stream.Copy(to + done, bounce.pinned.data(), count));
    MF_RETURN_IF_ERROR(stream.Record(*bounce.emptied));
  }
  return stream.Synchronize();
}

}  // namespace mirrorfeed::internal
