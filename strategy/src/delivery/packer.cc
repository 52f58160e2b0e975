#include "strategy/src/delivery/packer.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <optional>
#include <utility>

#include "base/interface/errors.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/failed_table.h"

namespace mirrorfeed::internal {
namespace {

void FillRows(const std::optional<PaddingValue>& padding, std::byte* rows,
              int64_t bytes) {
  if (!padding) {
    std::memset(rows, 0, bytes);
    return;
  }
  const int64_t size = DTypeSize(padding->dtype);
  for (int64_t i = 0; i < bytes; i += size)
    std::memcpy(rows + i, &padding->value, size);
}

}  // namespace

absl::Status Packer::Pack(Slot& slot) {
  FindRuns(slot);
  MF_RETURN_IF_ERROR(MakeRoom(slot));
  const StrategyState& strategy = *plan_.strategy;
  if (plan_.Uses(Region::kGathered)) {
    launches_.resize(strategy.groups.size() * strategy.cores *
                     plan_.routes.size());
    for (Launch& launch : launches_) launch.pieces.clear();
    SetAsideStagedRows(slot);
  }
  if (plan_.lists_tensors)
    slot.listed.resize(plan_.ListedAt(slot.range.elements.size(), 0, 0));

  int64_t next_row = 0;
  for (const StepRun& run : runs_) {
    for (int64_t i = 0; i < run.elements->size(); ++i) {
      if (run.is_split) {
        MF_RETURN_IF_ERROR(PackSplitStep(run.shape, next_row, slot));
        next_row += run.shape.rows;
      } else {
        PackUnsplitStep(run, i, slot);
      }
      slot.steps.push_back(run.shape);
    }
  }
  AddLaunches(slot);
  return absl::OkStatus();
}

// Ends the range at the first element that is known to fail.
void Packer::FindRuns(Slot& slot) {
  runs_.clear();
  for (const Segment& elements : slot.range.elements.segments()) {
    const Table& table = *elements.table;
    if (last_element_ != table.shared_layout()) {
      last_element_ = table.shared_layout();
      last_shape_ = plan_.ShapeOf(last_element_);
    }
    absl::Status failure = FailureOf(table);
    failure.Update(last_shape_.status());
    if (!failure.ok()) {
      slot.range.error = std::move(failure);
      return;
    }
    const bool has_rows = last_shape_->has_row_axis;
    runs_.push_back({&elements, *last_shape_, !has_rows || table.can_split()});
    if (!has_rows) {
      slot.rows.Append(elements);
    } else if (table.can_split()) {
      table.Split(elements.rows, slot.rows);
    }
  }
}

// A slot grows only if the physical plan could not tell the largest step.
absl::Status Packer::MakeRoom(Slot& slot) const {
  const std::vector<StrategyState::DeviceGroup>& groups =
      plan_.strategy->groups;
  for (size_t group = 0; group < groups.size(); ++group) {
    RegionSizes needed;
    for (const StepRun& run : runs_) {
      needed.Add(plan_.SizesOf(run.shape, groups[group]), run.elements->size());
    }
    if (slot.groups[group].Holds(needed)) continue;
    MF_RETURN_IF_ERROR(slot.AwaitIdle());
    MF_RETURN_IF_ERROR(slot.groups[group].Reserve(plan_, group, needed));
  }
  return absl::OkStatus();
}

absl::Status Packer::PackSplitStep(const StepShape& shape, int64_t first_row,
                                   Slot& slot) {
  const StrategyState& strategy = *plan_.strategy;
  const bool is_resident = plan_.has_resident_source();
  for (int replica = 0; replica < strategy.replicas(); ++replica) {
    const Share share = plan_.split.ShareOf(replica, shape.rows);
    FieldPointers out = Place(shape, replica, share, first_row, slot);
    for (int core = 0; is_resident && core < strategy.cores; ++core) {
      MF_RETURN_IF_ERROR(
          AddResidentPieces(shape, strategy.ReplicaCoreIndex(replica, core),
                            share, first_row, slot));
    }
    if (!WantsAny(out)) continue;
    slot.rows.ForEachPart(first_row + share.first, share.count,
                          [&](const Segment& segment, const RowOrder& rows) {
                            slot.fill.Add(*segment.table, rows, out,
                                          std::ssize(slot.steps));
                            out = shape.row->Advanced(out, rows.count);
                          });
  }
  return absl::OkStatus();
}

void Packer::PackUnsplitStep(const StepRun& run, int64_t index, Slot& slot) {
  std::vector<Fill::Part> parts;
  for (int replica = 0; replica < plan_.strategy->replicas(); ++replica) {
    const Share share = plan_.split.ShareOf(replica, run.shape.rows);
    parts.push_back({share.first, share.count,
                     Place(run.shape, replica, share, std::nullopt, slot)});
  }
  const Table& table = *run.elements->table;
  const RowOrder element = run.elements->rows.Slice(index, 1);
  const int64_t step = std::ssize(slot.steps);
  if (plan_.split.replicas == 1) {
    slot.fill.Add(table, element, parts[0].out, step);
  } else {
    slot.fill.AddScattered(table, element[0], std::move(parts), step);
  }
}

FieldPointers Packer::Place(const StepShape& shape, int replica,
                            const Share& share,
                            std::optional<int64_t> first_row, Slot& slot) {
  FieldPointers out;
  for (size_t field = 0; field < plan_.routes.size(); ++field) {
    const Route& route = plan_.routes[field];
    const size_t group =
        plan_.strategy
            ->replica_cores[plan_.strategy->ReplicaCoreIndex(replica, 0)]
            .group;
    const int64_t row_bytes = shape.row->bytes(field);
    Address& address = slot.addresses.emplace_back();
    if (route.decoding || !route.device_ops.empty()) {
      address = slot.groups[group].Take(
          route.region, share.padded * plan_.DeliveredRowBytes(shape, field));
    }
    if (route.decoding) {
      out.push_back(
          slot.groups[group].Take(Region::kHost, share.count * row_bytes).host);
      slot.image_shares.push_back(
          {std::ssize(slot.steps), group, field, share, first_row,
           reinterpret_cast<const std::string_view*>(out.back()),
           address.device});
      continue;
    }
    if (!route.device_ops.empty()) {
      Launch& launch = LaunchOf(group, 0, field);
      launch.pieces.push_back({RowOrder::Run(launch.staged_count, share.count),
                               share.padded, address.device});
      out.push_back(launch.staged_rows.host +
                    std::exchange(launch.staged_count,
                                  launch.staged_count + share.count) *
                        row_bytes);
      continue;
    }
    if (route.is_late()) {
      address =
          slot.groups[group].Take(Region::kHost, share.padded * row_bytes);
      slot.late_shares.push_back(
          {std::ssize(slot.steps), replica, field, share.padded, address.host});
    } else if (!route.has_cores) {
      address = slot.groups[group].Take(route.region, share.padded * row_bytes);
    }
    if (address.host != nullptr && share.padded > share.count) {
      FillRows(route.padding, address.host + share.count * row_bytes,
               (share.padded - share.count) * row_bytes);
    }
    out.push_back(address.host);
  }
  return out;
}

void Packer::SetAsideStagedRows(Slot& slot) {
  for (size_t field = 0; field < plan_.routes.size(); ++field) {
    if (plan_.routes[field].device_ops.empty()) continue;
    for (size_t group = 0; group < slot.groups.size(); ++group) {
      int64_t bytes = 0;
      for (const StepRun& run : runs_) {
        for (const int replica : plan_.strategy->groups[group].replica_cores) {
          bytes += run.elements->size() *
                   plan_.split.ShareOf(replica, run.shape.rows).count *
                   run.shape.row->bytes(field);
        }
      }
      Launch& launch = LaunchOf(group, 0, field);
      launch.staged_rows =
          runs_.empty() ? Address()
                        : slot.groups[group].Take(Region::kStaged, bytes);
      launch.staged_count = 0;
    }
  }
}

absl::StatusOr<RowOrder> Packer::SourceRows(size_t group, const Share& share,
                                            int64_t first_row,
                                            Slot& slot) const {
  const std::optional<Provenance>& provenance = plan_.properties().provenance;
  RowOrder order;
  int64_t* list = nullptr;
  bool from_source = provenance.has_value();
  slot.rows.ForEachPart(
      first_row + share.first, share.count,
      [&](const Segment& segment, const RowOrder& rows) {
        from_source =
            from_source && &segment.table->origin() == provenance->table.get();
        // The kernel works out a progression or a permutation by itself.
        if (rows.count == share.count && rows.list == nullptr) {
          order = rows;
          return;
        }
        if (list == nullptr) {
          const Address room = slot.groups[group].Take(
              Region::kStaged, share.count * int64_t{sizeof(int64_t)});
          list = reinterpret_cast<int64_t*>(room.host);
          order = RowOrder::List(reinterpret_cast<int64_t*>(room.device),
                                 share.count);
        }
        rows.Expand(list);
        list += rows.count;
      });
  if (!from_source)
    return absl::InternalError("a step has rows that are not resident");
  return order;
}

// For the replica that was placed last.
absl::Status Packer::AddResidentPieces(const StepShape& shape, int replica_core,
                                       const Share& share, int64_t first_row,
                                       Slot& slot) {
  const size_t group = plan_.strategy->replica_cores[replica_core].group;
  const int core = replica_core % plan_.strategy->cores;
  MF_ASSIGN_OR_RETURN(const RowOrder order,
                      SourceRows(group, share, first_row, slot));
  const auto addresses = std::span(slot.addresses).last(plan_.routes.size());
  for (size_t field = 0; field < addresses.size(); ++field) {
    const Route& route = plan_.routes[field];
    if (!route.recipe) continue;
    std::vector<GatherPiece>& pieces = LaunchOf(group, core, field).pieces;
    if (!route.has_cores) {
      pieces.push_back({order, share.padded, addresses[field].device});
      continue;
    }
    // The core's source has only its part of each row.
    const FieldSpec whole = shape.ShareSpec(field, share.padded);
    ListedTensor& listed = slot.listed[plan_.ListedAt(std::ssize(slot.steps),
                                                      replica_core, field)] = {
        route.sharding.TileOf(whole.shape, core), whole.dtype};
    if (!listed.tile) continue;
    const auto& [start, size] = *listed.tile;
    listed.address =
        slot.groups[group].Take(route.region, FieldBytes(whole.dtype, size));
    if (size.value_count() == 0) continue;
    pieces.push_back(
        {order.Slice(start[0],
                     std::clamp<int64_t>(share.count - start[0], 0, size[0])),
         size[0], listed.address.device});
  }
  return absl::OkStatus();
}

void Packer::AddLaunches(Slot& slot) {
  const size_t fields = plan_.routes.size();
  const size_t cores = plan_.strategy->cores;
  for (size_t i = 0; i < launches_.size(); ++i) {
    const std::span<const GatherPiece> pieces = launches_[i].pieces;
    if (pieces.empty()) continue;
    const size_t group = i / fields / cores;
    SlotMemory& memory = slot.groups[group];
    const Address room =
        memory.Take(Region::kStaged, static_cast<int64_t>(pieces.size_bytes()));
    std::memcpy(room.host, pieces.data(), pieces.size_bytes());
    ResidentGather& gather = memory.gathers.emplace_back(
        uploaders_[group].gather(i / fields % cores, i % fields));
    if (gather.source == nullptr)
      gather.source = launches_[i].staged_rows.device;
    gather.pieces = reinterpret_cast<const GatherPiece*>(room.device);
    gather.piece_count = std::ssize(pieces);
    gather.max_rows =
        std::ranges::max(pieces, {}, &GatherPiece::padded_rows).padded_rows;
  }
}

}  // namespace mirrorfeed::internal
