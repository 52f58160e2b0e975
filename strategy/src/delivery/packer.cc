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
  GroupSteps(slot);
  MF_RETURN_IF_ERROR(MakeRoom(slot));
  const Mirror& mirror = *blueprint_.mirror;
  if (blueprint_.Uses(Region::kGathered)) {
    launches_.resize(mirror.lanes.size() * mirror.cores *
                     blueprint_.routes.size());
    for (Launch& launch : launches_) launch.pieces.clear();
    SetAsideStagedRows(slot);
  }
  if (blueprint_.lists_tensors)
    slot.listed.resize(blueprint_.ListedAt(slot.stretch.elements.size(), 0, 0));

  int64_t next_row = 0;
  for (const Group& group : groups_) {
    for (int64_t i = 0; i < group.elements->size(); ++i) {
      if (group.is_split) {
        MF_RETURN_IF_ERROR(PackSplitStep(group.shape, next_row, slot));
        next_row += group.shape.rows;
      } else {
        PackUnsplitStep(group, i, slot);
      }
      slot.steps.push_back(group.shape);
    }
  }
  AddLaunches(slot);
  return absl::OkStatus();
}

// Ends the stretch at the first element that is known to fail.
void Packer::GroupSteps(Slot& slot) {
  groups_.clear();
  for (const Segment& elements : slot.stretch.elements.segments()) {
    const Table& table = *elements.table;
    if (last_element_ != table.shared_layout()) {
      last_element_ = table.shared_layout();
      last_shape_ = blueprint_.ShapeOf(last_element_);
    }
    absl::Status failure = FailureOf(table);
    failure.Update(last_shape_.status());
    if (!failure.ok()) {
      slot.stretch.error = std::move(failure);
      return;
    }
    const bool has_rows = last_shape_->has_row_axis;
    groups_.push_back(
        {&elements, *last_shape_, !has_rows || table.can_split()});
    if (!has_rows) {
      slot.rows.Append(elements);
    } else if (table.can_split()) {
      table.Split(elements.rows, slot.rows);
    }
  }
}

// A slot grows only if the blueprint could not tell the largest step.
absl::Status Packer::MakeRoom(Slot& slot) const {
  const std::vector<Mirror::Lane>& lanes = blueprint_.mirror->lanes;
  for (size_t lane = 0; lane < lanes.size(); ++lane) {
    RegionSizes needed;
    for (const Group& group : groups_) {
      needed.Add(blueprint_.SizesOf(group.shape, lanes[lane]),
                 group.elements->size());
    }
    if (slot.lanes[lane].Holds(needed)) continue;
    MF_RETURN_IF_ERROR(slot.AwaitIdle());
    MF_RETURN_IF_ERROR(slot.lanes[lane].Reserve(blueprint_, lane, needed));
  }
  return absl::OkStatus();
}

absl::Status Packer::PackSplitStep(const StepShape& shape, int64_t first_row,
                                   Slot& slot) {
  const Mirror& mirror = *blueprint_.mirror;
  const bool is_resident = blueprint_.has_resident_source();
  for (int replica = 0; replica < mirror.replicas(); ++replica) {
    const Share share = blueprint_.split.ShareOf(replica, shape.rows);
    FieldPointers out = Place(shape, replica, share, first_row, slot);
    for (int core = 0; is_resident && core < mirror.cores; ++core) {
      MF_RETURN_IF_ERROR(AddResidentPieces(
          shape, mirror.MemberOf(replica, core), share, first_row, slot));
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

void Packer::PackUnsplitStep(const Group& group, int64_t index, Slot& slot) {
  std::vector<Fill::Part> parts;
  for (int replica = 0; replica < blueprint_.mirror->replicas(); ++replica) {
    const Share share = blueprint_.split.ShareOf(replica, group.shape.rows);
    parts.push_back({share.first, share.count,
                     Place(group.shape, replica, share, std::nullopt, slot)});
  }
  const Table& table = *group.elements->table;
  const RowOrder element = group.elements->rows.Slice(index, 1);
  const int64_t step = std::ssize(slot.steps);
  if (blueprint_.split.replicas == 1) {
    slot.fill.Add(table, element, parts[0].out, step);
  } else {
    slot.fill.AddScattered(table, element[0], std::move(parts), step);
  }
}

FieldPointers Packer::Place(const StepShape& shape, int replica,
                            const Share& share,
                            std::optional<int64_t> first_row, Slot& slot) {
  FieldPointers out;
  for (size_t field = 0; field < blueprint_.routes.size(); ++field) {
    const Route& route = blueprint_.routes[field];
    const size_t lane =
        blueprint_.mirror->members[blueprint_.mirror->MemberOf(replica, 0)]
            .lane;
    const int64_t row_bytes = shape.row->bytes(field);
    Address& address = slot.addresses.emplace_back();
    if (route.decoding || !route.device_ops.empty()) {
      address = slot.lanes[lane].Take(
          route.region,
          share.padded * blueprint_.DeliveredRowBytes(shape, field));
    }
    if (route.decoding) {
      out.push_back(
          slot.lanes[lane].Take(Region::kHost, share.count * row_bytes).host);
      slot.image_shares.push_back(
          {std::ssize(slot.steps), lane, field, share, first_row,
           reinterpret_cast<const std::string_view*>(out.back()),
           address.device});
      continue;
    }
    if (!route.device_ops.empty()) {
      Launch& launch = LaunchOf(lane, 0, field);
      launch.pieces.push_back({RowOrder::Run(launch.staged_count, share.count),
                               share.padded, address.device});
      out.push_back(launch.staged_rows.host +
                    std::exchange(launch.staged_count,
                                  launch.staged_count + share.count) *
                        row_bytes);
      continue;
    }
    if (route.is_late()) {
      address = slot.lanes[lane].Take(Region::kHost, share.padded * row_bytes);
      slot.late_shares.push_back(
          {std::ssize(slot.steps), replica, field, share.padded, address.host});
    } else if (!route.has_cores) {
      address = slot.lanes[lane].Take(route.region, share.padded * row_bytes);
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
  for (size_t field = 0; field < blueprint_.routes.size(); ++field) {
    if (blueprint_.routes[field].device_ops.empty()) continue;
    for (size_t lane = 0; lane < slot.lanes.size(); ++lane) {
      int64_t bytes = 0;
      for (const Group& group : groups_) {
        for (const int replica : blueprint_.mirror->lanes[lane].members) {
          bytes += group.elements->size() *
                   blueprint_.split.ShareOf(replica, group.shape.rows).count *
                   group.shape.row->bytes(field);
        }
      }
      Launch& launch = LaunchOf(lane, 0, field);
      launch.staged_rows = groups_.empty()
                               ? Address()
                               : slot.lanes[lane].Take(Region::kStaged, bytes);
      launch.staged_count = 0;
    }
  }
}

absl::StatusOr<RowOrder> Packer::SourceRows(size_t lane, const Share& share,
                                            int64_t first_row,
                                            Slot& slot) const {
  const std::optional<Provenance>& provenance =
      blueprint_.properties().provenance;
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
          const Address room = slot.lanes[lane].Take(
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
absl::Status Packer::AddResidentPieces(const StepShape& shape, int member,
                                       const Share& share, int64_t first_row,
                                       Slot& slot) {
  const size_t lane = blueprint_.mirror->members[member].lane;
  const int core = member % blueprint_.mirror->cores;
  MF_ASSIGN_OR_RETURN(const RowOrder order,
                      SourceRows(lane, share, first_row, slot));
  const auto addresses =
      std::span(slot.addresses).last(blueprint_.routes.size());
  for (size_t field = 0; field < addresses.size(); ++field) {
    const Route& route = blueprint_.routes[field];
    if (!route.recipe) continue;
    std::vector<GatherPiece>& pieces = LaunchOf(lane, core, field).pieces;
    if (!route.has_cores) {
      pieces.push_back({order, share.padded, addresses[field].device});
      continue;
    }
    // The core's source has only its part of each row.
    const FieldSpec whole = shape.ShareSpec(field, share.padded);
    ListedTensor& listed = slot.listed[blueprint_.ListedAt(
        std::ssize(slot.steps), member, field)] = {
        route.sharding.TileOf(whole.shape, core), whole.dtype};
    if (!listed.tile) continue;
    const auto& [start, size] = *listed.tile;
    listed.address =
        slot.lanes[lane].Take(route.region, FieldBytes(whole.dtype, size));
    if (size.value_count() == 0) continue;
    pieces.push_back(
        {order.Slice(start[0],
                     std::clamp<int64_t>(share.count - start[0], 0, size[0])),
         size[0], listed.address.device});
  }
  return absl::OkStatus();
}

void Packer::AddLaunches(Slot& slot) {
  const size_t fields = blueprint_.routes.size();
  const size_t cores = blueprint_.mirror->cores;
  for (size_t i = 0; i < launches_.size(); ++i) {
    const std::span<const GatherPiece> pieces = launches_[i].pieces;
    if (pieces.empty()) continue;
    const size_t lane = i / fields / cores;
    SlotMemory& memory = slot.lanes[lane];
    const Address room =
        memory.Take(Region::kStaged, static_cast<int64_t>(pieces.size_bytes()));
    std::memcpy(room.host, pieces.data(), pieces.size_bytes());
    ResidentGather& gather = memory.gathers.emplace_back(
        uplinks_[lane].gather(i / fields % cores, i % fields));
    if (gather.source == nullptr)
      gather.source = launches_[i].staged_rows.device;
    gather.pieces = reinterpret_cast<const GatherPiece*>(room.device);
    gather.piece_count = std::ssize(pieces);
    gather.most_rows =
        std::ranges::max(pieces, {}, &GatherPiece::padded_rows).padded_rows;
  }
}

}  // namespace mirrorfeed::internal
