#include <algorithm>
#include <cassert>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "strategy/src/paths/gather_launch.h"
#include "strategy/src/paths/paths.h"
#include "strategy/src/paths/tiles.h"

namespace mirrorfeed::internal {
namespace {

std::span<const std::byte> BytesOfTensor(const Tensor& tensor) {
  return {tensor.bytes(), static_cast<size_t>(tensor.byte_size())};
}

// The rows of `source` that a share has. Unless the kernel can work them out,
// their numbers are staged.
absl::StatusOr<RowOrder> RowsInSource(const Table* source,
                                      const PlacedShare& placed,
                                      FieldWork& work) {
  const Share& share = placed.share;
  RowOrder order;
  int64_t* list = nullptr;
  bool is_from_source = placed.first_row.has_value() || share.count == 0;
  const auto add = [&](const Segment& segment, const RowOrder& rows) {
    is_from_source &= &segment.table->origin() == source;
    if (rows.count == share.count && rows.list == nullptr) {
      order = rows;
      return;
    }
    if (list == nullptr) {
      const Address room = work.buffers.Take(
          Region::kStaged, share.count * int64_t{sizeof(int64_t)});
      list = reinterpret_cast<int64_t*>(room.host);
      order =
          RowOrder::List(reinterpret_cast<int64_t*>(room.device), share.count);
    }
    rows.Expand(list);
    list += rows.count;
  };
  if (placed.first_row)
    work.rows.ForEachPart(*placed.first_row + share.first, share.count, add);
  if (!is_from_source)
    return absl::InternalError("a step has rows that are not resident");
  return order;
}

class ResidentLauncher final : public Launcher {
 public:
  // By core. None where the device has no values for that core.
  using Launches = std::vector<std::optional<GatherLaunch>>;

  ResidentLauncher(const ResidentField& resident, const Table* source,
                   Launches launches)
      : resident_(resident), source_(source), launches_(std::move(launches)) {}

  absl::Status Prepare(FieldWork& work) override {
    if (resident_.is_first) {
      work.source_rows.clear();
      for (const PlacedShare& placed : work.shares) {
        MF_ASSIGN_OR_RETURN(work.source_rows.emplace_back(),
                            RowsInSource(source_, placed, work));
      }
    }
    assert(work.source_rows.size() == work.shares.size());
    for (int core = 0; core < std::ssize(launches_); ++core) {
      if (launches_[core])
        launches_[core]->Begin(
            work.buffers,
            std::ranges::count(work.shares, core, &PlacedShare::core));
    }
    for (size_t i = 0; i < work.shares.size(); ++i)
      AddPiece(work.shares[i], work.source_rows[i]);
    return absl::OkStatus();
  }

  absl::Status Enqueue(FieldWork& /*work*/) override {
    for (const std::optional<GatherLaunch>& launch : launches_) {
      if (launch) MF_RETURN_IF_ERROR(launch->Enqueue());
    }
    return absl::OkStatus();
  }

 private:
  void AddPiece(const PlacedShare& placed, const RowOrder& rows) {
    std::optional<GatherLaunch>& launch = launches_[placed.core];
    if (!launch) return;
    if (!resident_.has_cores) {
      launch->Add({rows, placed.share.padded, placed.tensor.device});
      return;
    }
    assert(placed.tile != nullptr);
    const auto& [start, size] = *placed.tile;
    if (size.value_count() == 0) return;
    const int64_t real_rows =
        std::clamp<int64_t>(placed.share.count - start[0], 0, size[0]);
    launch->Add(
        {rows.Slice(start[0], real_rows), size[0], placed.tensor.device});
  }

  const ResidentField& resident_;
  const Table* const source_;
  Launches launches_;
};

class ResidentPath final : public DeliveryPath {
 public:
  ResidentPath(size_t field, ResidentField resident)
      : DeliveryPath(field, {.region = Region::kDevice,
                             .has_tiles = resident.has_cores,
                             .resident_bytes =
                                 resident.field_source.tensor.byte_size()}),
        resident_(std::move(resident)) {}

  ShareLayout LayOut(const StepShape& shape, const Share& share,
                     int core) const override {
    ShareLayout layout = {
        .tensor = RowsIn(Region::kDevice, shape, share.padded),
        .argument_bytes = GatherLaunch::kPieceBytes};
    if (resident_.is_first) {
      layout.argument_bytes = SaturatingAdd(
          layout.argument_bytes,
          AlignedSize(SaturatingMultiply(share.count, sizeof(int64_t))));
    }
    if (resident_.has_cores) {
      const FieldSpec whole = shape.ShareSpec(field(), share.padded);
      layout.tile = resident_.sharding.TileOf(whole.shape, core);
      layout.tensor->bytes =
          layout.tile ? FieldBytes(whole.dtype, layout.tile->shape) : 0;
    }
    return layout;
  }

  absl::StatusOr<Launchers> Start(
      const Properties& steps, std::span<FeedDevice> devices) const override {
    // With one core each, all devices need the whole source, and get it at
    // once.
    std::vector<const std::byte*> copies(devices.size());
    if (!resident_.has_cores) {
      MF_ASSIGN_OR_RETURN(
          copies,
          Annotate(kResidentSource,
                   FeedDevice::UploadToAll(
                       devices, BytesOfTensor(resident_.field_source.tensor))));
    }
    const Table* const source =
        steps.provenance ? steps.provenance->table.get() : nullptr;
    Launchers launchers;
    for (size_t group = 0; group < devices.size(); ++group) {
      MF_ASSIGN_OR_RETURN(
          auto launches,
          Annotate(kResidentSource, LaunchesOn(devices[group], copies[group])));
      launchers.push_back(std::make_unique<ResidentLauncher>(
          resident_, source, std::move(launches)));
    }
    return launchers;
  }

 private:
  // `whole` is the device's copy of the source, if it has one.
  absl::StatusOr<ResidentLauncher::Launches> LaunchesOn(
      FeedDevice& device, const std::byte* whole) const {
    const int cores = device.strategy().cores;
    const FieldSource& field_source = resident_.field_source;
    ResidentLauncher::Launches launches(cores);
    // Cores that have the same columns share a copy.
    std::vector<std::optional<Tile>> columns(cores);
    for (const int replica_core : device.replica_cores()) {
      const int core = replica_core % cores;
      const std::optional<Tile> tile =
          resident_.sharding.TileOf(resident_.row.Stacked(0), core);
      if (!tile || tile->shape.Row().value_count() == 0) continue;
      if (const auto same = std::ranges::find(columns, tile);
          same != columns.end()) {
        launches[core] = launches[same - columns.begin()];
        continue;
      }
      columns[core] = tile;
      MF_ASSIGN_OR_RETURN(
          launches[core],
          GatherLaunch::Create(device, field_source.tensor.dtype(),
                               tile->shape.Row(), field_source.ops));
      const std::byte* copy = whole;
      if (copy == nullptr) {
        MF_ASSIGN_OR_RETURN(copy, UploadColumns(device, *tile));
      }
      launches[core]->set_source(copy);
    }
    return launches;
  }

  // The columns of `tile`, from all rows of the source.
  absl::StatusOr<const std::byte*> UploadColumns(FeedDevice& device,
                                                 const Tile& tile) const {
    const Tensor& source = resident_.field_source.tensor;
    if (tile.shape.Row() == resident_.row)
      return device.Upload(BytesOfTensor(source));
    const int64_t rows = source.shape()[0];
    const Tile part = {tile.start, tile.shape.Row().Stacked(rows)};
    MF_ASSIGN_OR_RETURN(const Buffer cut,
                        device.allocator().host_pool().Allocate(
                            FieldBytes(source.dtype(), part.shape)));
    CopyTile(source.dtype(), resident_.row.Stacked(rows), source.bytes(), part,
             cut.data());
    return device.Upload(std::span(cut.data(), cut.size()));
  }

  const ResidentField resident_;
};

}  // namespace

PathPtr MakeResidentPath(size_t field, ResidentField resident) {
  return std::make_shared<ResidentPath>(field, std::move(resident));
}

}  // namespace mirrorfeed::internal
