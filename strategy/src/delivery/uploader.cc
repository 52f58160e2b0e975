#include "strategy/src/delivery/uploader.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <string_view>
#include <utility>

#include "base/interface/arithmetic.h"
#include "base/interface/errors.h"
#include "base/interface/trace_scope.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/delivery/tiles.h"
#include "strategy/src/upload.h"

namespace mirrorfeed::internal {

absl::StatusOr<std::vector<Uploader>> Uploader::CreateAll(
    const PhysicalPlan& plan) {
  const StrategyState& strategy = *plan.strategy;
  std::vector<Uploader> uploaders;
  for (size_t group = 0; group < strategy.groups.size(); ++group) {
    Uploader& uploader = uploaders.emplace_back(Uploader(plan, group));
    MF_ASSIGN_OR_RETURN(uploader.stream_, uploader.device().CreateStream());
    uploader.gathers_.resize(plan.routes.size());
  }
  for (size_t field = 0; field < plan.routes.size(); ++field) {
    const Route& route = plan.routes[field];
    if (route.region != Region::kGathered) continue;
    if (route.decoding) {
      for (Uploader& uploader : uploaders) {
        MF_RETURN_IF_ERROR(uploader.AddDecoder(plan, field));
      }
      continue;
    }
    constexpr std::string_view kPlace = "a resident source";
    // Cores may each need only a part of it.
    if (route.recipe && strategy.cores == 1 &&
        route.recipe->source.byte_size() > 0) {
      const Tensor& source = route.recipe->source;
      MF_RETURN_IF_ERROR(Annotate(
          kPlace, UploadToAll(uploaders, source.bytes(), source.byte_size())));
      for (Uploader& uploader : uploaders)
        uploader.whole_source_ = uploader.resident_.back().data();
    }
    for (Uploader& uploader : uploaders) {
      MF_ASSIGN_OR_RETURN(
          uploader.gathers_[field],
          Annotate(kPlace,
                   uploader.GathersOf(route, plan.tensors[field].shape.Row())));
      uploader.whole_source_ = nullptr;
    }
  }
  return uploaders;
}

absl::Status Uploader::UploadToAll(std::span<Uploader> uploaders,
                                   const void* data, int64_t bytes) {
  const Budgets& budgets = *uploaders[0].budgets_;
  std::vector<UploadTarget> targets;
  for (Uploader& uploader : uploaders) {
    MF_ASSIGN_OR_RETURN(
        uploader.resident_.emplace_back(),
        budgets.AllocateOnDevice(uploader.device(), uploader.group_, bytes));
    targets.push_back({&uploader.device(), uploader.stream_.get(),
                       uploader.resident_.back().data()});
  }
  return internal::Upload(
      targets, *uploaders[0].strategy_->executor, data, bytes,
      std::min(budgets.pinned->room(), budgets.memory->room()));
}

absl::Status Uploader::Send(Slot& slot) const {
  if (!slot.Sends(group_)) return absl::OkStatus();
  const TraceScope sending(Meter::kSending);
  absl::Status status = CatchExceptions([&] { return Enqueue(slot); });
  // With no event to guard what was queued, it has to finish now.
  if (!status.ok()) stream_->Synchronize().IgnoreError();
  return status;
}

absl::Status Uploader::Enqueue(Slot& slot) const {
  SlotMemory& memory = slot.groups[group_];
  for (const int replica_core : strategy_->groups[group_].replica_cores) {
    MF_RETURN_IF_ERROR(stream_->Wait(*slot.released[replica_core]));
  }
  MF_RETURN_IF_ERROR(memory.timer->Start(*stream_));
  SlotMemory& late = slot.late_groups[group_];
  for (const SlotMemory* part : {&memory, &late}) {
    if (part->used.staged == 0) continue;
    MF_RETURN_IF_ERROR(stream_->Copy(part->staged.data(), part->pinned.data(),
                                     part->used.staged));
  }
  for (const ResidentGather& gather : memory.gathers) {
    MF_RETURN_IF_ERROR(stream_->Gather(gather));
  }
  MF_RETURN_IF_ERROR(memory.timer->Stop(*stream_));
  if (!decoders_.empty()) MF_RETURN_IF_ERROR(Decode(slot));
  MF_RETURN_IF_ERROR(stream_->Record(*memory.ready));
  memory.timed_bytes = memory.used.staged + late.used.staged;
  return absl::OkStatus();
}

// It is timed apart from the link, since it spans nvJPEG's work on the host
// too, for which the stream stands idle.
absl::Status Uploader::Decode(Slot& slot) const {
  std::unique_ptr<Timer>& timer = slot.groups[group_].decoding_timer;
  if (timer == nullptr) {
    MF_ASSIGN_OR_RETURN(timer, device().CreateTimer());
  }
  MF_RETURN_IF_ERROR(timer->Start(*stream_));
  for (const auto& decoder : decoders_) {
    MF_RETURN_IF_ERROR(decoder->Enqueue(slot));
  }
  return timer->Stop(*stream_);
}

absl::Status Uploader::AddDecoder(const PhysicalPlan& plan, size_t field) {
  const std::vector<std::byte>& levels = plan.routes[field].decoding->levels;
  MF_ASSIGN_OR_RETURN(const std::byte* const uploaded,
                      Upload(levels.data(), std::ssize(levels)));
  MF_ASSIGN_OR_RETURN(auto decoder, DeviceDecoder::Create(plan, group_, field,
                                                          uploaded, *stream_));
  decoders_.push_back(std::move(decoder));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<ResidentGather>> Uploader::GathersOf(
    const Route& route, const Shape& row) {
  std::vector<ResidentGather> gathers(strategy_->cores);
  if (!route.recipe) {
    MF_ASSIGN_OR_RETURN(gathers[0], MakeGather(route.device_ops[0].op.from, row,
                                               route.device_ops));
    return gathers;
  }
  // Cores that have the same part of each row share a source.
  std::vector<std::optional<Tile>> parts(gathers.size());
  for (const int replica_core : strategy_->groups[group_].replica_cores) {
    const int core = replica_core % strategy_->cores;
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

absl::StatusOr<ResidentGather> Uploader::MakeGather(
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
absl::StatusOr<const std::byte*> Uploader::UploadTile(const Tensor& source,
                                                      const Shape& row,
                                                      const Tile& tile) {
  if (whole_source_ != nullptr) return whole_source_;
  if (tile.shape.Row() == row)
    return Upload(source.bytes(), source.byte_size());
  const int64_t rows = source.shape()[0];
  const Tile part = {tile.start, tile.shape.Row().Stacked(rows)};
  MF_ASSIGN_OR_RETURN(const Buffer cut, budgets_->memory->Allocate(FieldBytes(
                                            source.dtype(), part.shape)));
  CopyTile(source.dtype(), row.Stacked(rows), source.bytes(), part, cut.data());
  return Upload(cut.data(), cut.size());
}

absl::StatusOr<const std::byte*> Uploader::Upload(const void* data,
                                                  int64_t bytes) {
  MF_RETURN_IF_ERROR(UploadToAll({this, 1}, data, bytes));
  return resident_.back().data();
}

}  // namespace mirrorfeed::internal
