#include "strategy/src/feed/uplink.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

// A source is pageable, so it goes up through two pinned buffers of this size.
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

absl::StatusOr<Uplink> Uplink::Create(const Blueprint& blueprint, size_t lane) {
  Uplink uplink(*blueprint.mirror, lane);
  MF_ASSIGN_OR_RETURN(uplink.stream_, uplink.device().CreateStream());
  for (const Route& route : blueprint.routes) {
    ResidentGather& gather = uplink.gathers_.emplace_back();
    if (route.recipe == nullptr) continue;
    MF_ASSIGN_OR_RETURN(gather, Within("a resident source",
                                       uplink.MakeResident(*route.recipe)));
  }
  return uplink;
}

absl::Status Uplink::Send(Slot& slot) const {
  const SlotMemory& memory = slot.lanes[lane_];
  if (memory.used.staged == 0) return absl::OkStatus();
  absl::Status status = Enqueue(slot);
  // With no event to guard what was queued, it has to finish now.
  if (!status.ok()) stream_->Synchronize().IgnoreError();
  return status;
}

absl::Status Uplink::Enqueue(Slot& slot) const {
  const SlotMemory& memory = slot.lanes[lane_];
  for (const int replica : mirror_->lanes[lane_].replicas) {
    MF_RETURN_IF_ERROR(stream_->Wait(*slot.released[replica]));
  }
  for (const SlotMemory* part :
       {&memory, &std::as_const(slot.flat_lanes[lane_])}) {
    if (part->used.staged == 0) continue;
    MF_RETURN_IF_ERROR(stream_->Copy(part->staged.data(), part->pinned.data(),
                                     part->used.staged));
  }
  for (const ResidentGather& gather : memory.gathers) {
    MF_RETURN_IF_ERROR(stream_->Gather(gather));
  }
  return stream_->Record(*memory.ready);
}

absl::StatusOr<ResidentGather> Uplink::MakeResident(const Recipe& recipe) {
  const Tensor& source = recipe.source;
  ResidentGather gather;
  MF_ASSIGN_OR_RETURN(gather.source,
                      Upload(source.bytes(), source.byte_size()));
  for (const OwnedOp& owned : recipe.ops) {
    ValueOp& op = gather.ops[gather.op_count++] = owned.op;
    if (op.constants == nullptr) continue;
    MF_ASSIGN_OR_RETURN(op.constants,
                        Upload(op.constants, op.constants_bytes()));
  }
  const int64_t row_bytes = source.byte_size() / source.shape()[0];
  const int64_t widest_word = std::gcd(row_bytes, int64_t{sizeof(Cell)});
  const bool copies = recipe.ops.empty();
  gather.unit_bytes_in =
      static_cast<int>(copies ? widest_word : DTypeSize(source.dtype()));
  gather.unit_bytes_out = static_cast<int>(
      copies ? widest_word : DTypeSize(recipe.ops.back().op.to));
  gather.units_per_row = row_bytes / gather.unit_bytes_in;
  return gather;
}

absl::StatusOr<const std::byte*> Uplink::Upload(const void* data,
                                                int64_t bytes) {
  MF_ASSIGN_OR_RETURN(resident_.emplace_back(), device().Allocate(bytes));
  std::byte* const target = resident_.back().data();
  struct Bounce {
    Buffer pinned;
    std::unique_ptr<Event> emptied;
  };
  std::array<Bounce, 2> bounces;
  // On every way out, before the buffers go.
  const absl::Cleanup settle = [this] { stream_->Synchronize().IgnoreError(); };
  for (int64_t done = 0; done < bytes; done += kBounceBytes) {
    const int64_t count = std::min(kBounceBytes, bytes - done);
    Bounce& bounce = bounces[done / kBounceBytes % bounces.size()];
    if (bounce.emptied == nullptr) {
      MF_ASSIGN_OR_RETURN(bounce.pinned, device().AllocatePinned(count));
      MF_ASSIGN_OR_RETURN(bounce.emptied, device().CreateEvent());
    }
    MF_RETURN_IF_ERROR(bounce.emptied->Synchronize());
    CopyInParallel(*mirror_->executor, bounce.pinned.data(),
                   static_cast<const std::byte*>(data) + done, count);
    MF_RETURN_IF_ERROR(
        stream_->Copy(target + done, bounce.pinned.data(), count));
    MF_RETURN_IF_ERROR(stream_->Record(*bounce.emptied));
  }
  MF_RETURN_IF_ERROR(stream_->Synchronize());
  return target;
}

}  // namespace mirrorfeed::internal
