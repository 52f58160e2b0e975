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

// It goes up through two pinned buffers of this size.
constexpr int64_t kBounceBytes = int64_t{8} << 20;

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
                    std::byte* to, const void* from, int64_t bytes) {
  struct Bounce {
    Buffer pinned;
    std::unique_ptr<Event> emptied;
  };
  std::array<Bounce, 2> bounces;
  // On every way out, before the buffers go.
  const absl::Cleanup settle = [&stream] {
    stream.Synchronize().IgnoreError();
  };
  for (int64_t done = 0; done < bytes; done += kBounceBytes) {
    const int64_t count = std::min(kBounceBytes, bytes - done);
    Bounce& bounce = bounces[done / kBounceBytes % bounces.size()];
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
