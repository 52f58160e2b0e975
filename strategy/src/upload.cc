#include "strategy/src/upload.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "base/interface/buffer.h"
#include "base/interface/errors.h"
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

absl::Status Upload(std::span<const UploadTarget> targets, Executor& executor,
                    const void* from, int64_t bytes, int64_t max_pinned) {
  // It goes through two pinned buffers in turn.
  const int64_t bounce_bytes =
      std::clamp<int64_t>(max_pinned / 2, 1 << 12, 8 << 20);
  struct Bounce {
    Buffer pinned;
    // By target.
    std::vector<std::unique_ptr<Event>> emptied;
  };
  std::array<Bounce, 2> bounces;
  const auto queue_copies = [&] {
    for (int64_t done = 0; done < bytes; done += bounce_bytes) {
      const int64_t count = std::min(bounce_bytes, bytes - done);
      auto& [pinned, emptied] = bounces[done / bounce_bytes % bounces.size()];
      if (emptied.empty()) {
        MF_ASSIGN_OR_RETURN(pinned, targets[0].device->AllocatePinned(count));
        for (const UploadTarget& target : targets) {
          MF_ASSIGN_OR_RETURN(emptied.emplace_back(),
                              target.device->CreateEvent());
        }
      }
      for (const auto& event : emptied)
        MF_RETURN_IF_ERROR(event->Synchronize());
      CopyInParallel(executor, pinned.data(),
                     static_cast<const std::byte*>(from) + done, count);
      for (size_t i = 0; i < targets.size(); ++i) {
        Stream& stream = *targets[i].stream;
        MF_RETURN_IF_ERROR(
            stream.Copy(targets[i].to + done, pinned.data(), count));
        MF_RETURN_IF_ERROR(stream.Record(*emptied[i]));
      }
    }
    return absl::OkStatus();
  };
  // After a failure too, the copies must end before the buffers go.
  absl::Status status = CatchExceptions(queue_copies);
  for (const UploadTarget& target : targets)
    status.Update(target.stream->Synchronize());
  return status;
}

}  // namespace mirrorfeed::internal
