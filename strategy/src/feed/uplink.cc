#include "strategy/src/feed/uplink.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>
#include <optional>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "base/src/arithmetic.h"
#include "base/src/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/feed/tiles.h"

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
  for (size_t field = 0; field < blueprint.routes.size(); ++field) {
    std::vector<ResidentGather>& gathers = uplink.gathers_.emplace_back();
    if (blueprint.routes[field].region != Region::kGathered) continue;
    MF_ASSIGN_OR_RETURN(
        gathers,
        Within("a resident source",
               uplink.GathersOf(blueprint.routes[field],
                                blueprint.tensors[field].shape.Row())));
  }
  return uplink;
}

absl::Status Uplink::Send(Slot& slot) const {
  if (!slot.Sends(lane_)) return absl::OkStatus();
  absl::Status status = Enqueue(slot);
  // With no event to guard what was queued, it has to finish now.
  if (!status.ok()) stream_->Synchronize().IgnoreError();
  return status;
}

absl::Status Uplink::Enqueue(Slot& slot) const {
  const SlotMemory& memory = slot.lanes[lane_];
  for (const int member : mirror_->lanes[lane_].members) {
    MF_RETURN_IF_ERROR(stream_->Wait(*slot.released[member]));
  }
  for (const SlotMemory* part :
       {&memory, &std::as_const(slot.late_lanes[lane_])}) {
    if (part->used.staged == 0) continue;
    MF_RETURN_IF_ERROR(stream_->Copy(part->staged.data(), part->pinned.data(),
                                     part->used.staged));
  }
  for (const ResidentGather& gather : memory.gathers) {
    MF_RETURN_IF_ERROR(stream_->Gather(gather));
  }
  return stream_->Record(*memory.ready);
}

absl::StatusOr<std::vector<ResidentGather>> Uplink::GathersOf(
    const Route& route, const Shape& row) {
  std::vector<ResidentGather> gathers(mirror_->cores);
  if (!route.recipe) {
    MF_ASSIGN_OR_RETURN(gathers[0], MakeGather(route.device_ops[0].op.from, row,
                                               route.device_ops));
    return gathers;
  }
  // Cores that have the same part of each row share a source.
  std::vector<std::optional<Tile>> parts(gathers.size());
  for (const int member : mirror_->lanes[lane_].members) {
    const int core = member % mirror_->cores;
    const std::optional<Tile> tile =
        route.sharding.TileOf(row.Stacked(0), core);
    if (!tile || tile->shape.Row().value_count() == 0) continue;
    if (const auto same = std::ranges::find(parts, tile); same != parts.end()) {
      gathers[core] = gathers[same - parts.begin()];
      continue;
    }
    parts[core] = tile;
    const Tensor& source = route.recipe->source;
    MF_ASSIGN_OR_RETURN(
        gathers[core],
        MakeGather(source.dtype(), tile->shape.Row(), route.recipe->ops));
    MF_ASSIGN_OR_RETURN(gathers[core].source, UploadTile(source, row, *tile));
  }
  return gathers;
}

absl::StatusOr<ResidentGather> Uplink::MakeGather(
    DType dtype, const Shape& row, std::span<const OwnedOp> ops) {
  ResidentGather gather;
  for (const OwnedOp& owned : ops) {
    ValueOp& op = gather.ops[gather.op_count++] = owned.op;
    if (op.constants == nullptr) continue;
    MF_ASSIGN_OR_RETURN(op.constants,
                        Upload(op.constants, op.constants_bytes()));
  }
  const int64_t row_bytes = FieldBytes(dtype, row);
  const int64_t widest_word = std::gcd(row_bytes, int64_t{sizeof(Cell)});
  gather.unit_bytes_in =
      static_cast<int>(ops.empty() ? widest_word : DTypeSize(dtype));
  gather.unit_bytes_out =
      static_cast<int>(ops.empty() ? widest_word : DTypeSize(ops.back().op.to));
  gather.units_per_row = row_bytes / gather.unit_bytes_in;
  return gather;
}

// All rows of `source`, which are seen with the shape `row`, whatever rows
// `tile` has.
absl::StatusOr<const std::byte*> Uplink::UploadTile(const Tensor& source,
                                                    const Shape& row,
                                                    const Tile& tile) {
  if (tile.shape.Row() == row)
    return Upload(source.bytes(), source.byte_size());
  const int64_t rows = source.shape()[0];
  const Tile part = {tile.start, tile.shape.Row().Stacked(rows)};
  MF_ASSIGN_OR_RETURN(const Buffer cut,
                      AllocateHost(FieldBytes(source.dtype(), part.shape)));
  CopyTile(source.dtype(), row.Stacked(rows), source.bytes(), part, cut.data());
  return Upload(cut.data(), cut.size());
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
