#include "strategy/src/feed/packer.h"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include "base/src/errors.h"
#include "runtime/src/tables/failed_table.h"

namespace mirrorfeed::internal {

absl::Status Packer::Pack(Slot& slot) {
  GroupSteps(slot);
  MF_RETURN_IF_ERROR(MakeRoom(slot));
  pieces_.resize(slot.lanes.size() * blueprint_.routes.size());
  for (std::vector<GatherPiece>& pieces : pieces_) pieces.clear();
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
    MF_RETURN_IF_ERROR(slot.lanes[lane].Reserve(*lanes[lane].device, needed));
  }
  return absl::OkStatus();
}

absl::Status Packer::PackSplitStep(const StepShape& shape, int64_t first_row,
                                   Slot& slot) {
  const bool gathers = blueprint_.Uses(Region::kGathered);
  for (int replica = 0; replica < blueprint_.split.replicas; ++replica) {
    const Share share = blueprint_.split.ShareOf(replica, shape.rows);
    FieldPointers out = Place(shape, replica, share, slot);
    if (gathers) MF_RETURN_IF_ERROR(AddPieces(replica, share, first_row, slot));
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

void Packer::PackUnsplitStep(const Group& group, int64_t index,
                             Slot& slot) const {
  std::vector<Fill::Part> parts;
  for (int replica = 0; replica < blueprint_.split.replicas; ++replica) {
    const Share share = blueprint_.split.ShareOf(replica, group.shape.rows);
    parts.push_back(
        {share.first, share.count, Place(group.shape, replica, share, slot)});
  }
  const Table& table = *group.elements->table;
  const RowOrder element = group.elements->rows.Slice(index, 1);
  const int64_t step = std::ssize(slot.steps);
  if (parts.size() == 1) {
    slot.fill.Add(table, element, parts[0].out, step);
  } else {
    slot.fill.AddScattered(table, element[0], std::move(parts), step);
  }
}

FieldPointers Packer::Place(const StepShape& shape, int replica,
                            const Share& share, Slot& slot) const {
  const size_t lane = blueprint_.mirror->replicas[replica].lane;
  SlotMemory& memory = slot.lanes[lane];
  FieldPointers out;
  for (size_t field = 0; field < blueprint_.routes.size(); ++field) {
    const Route& route = blueprint_.routes[field];
    const int64_t row_bytes = shape.row->bytes(field);
    const int64_t bytes = share.padded * row_bytes;
    const Address address = route.is_flat
                                ? Address{.host = slot.arena.Allocate(bytes)}
                                : memory.Take(route.region, bytes);
    if (route.is_flat) {
      const int64_t items = share.padded * shape.ItemsPerRow(field);
      slot.flat_shares.push_back(
          {field, lane, slot.addresses.size(), address.host, items,
           memory.Take(route.region, (items + 1) * int64_t{sizeof(int64_t)})});
    }
    if (address.host != nullptr && share.padded > share.count) {
      std::memset(address.host + share.count * row_bytes, 0,
                  (share.padded - share.count) * row_bytes);
    }
    slot.addresses.push_back(address);
    out.push_back(address.host);
  }
  return out;
}

// For the replica that was placed last.
absl::Status Packer::AddPieces(int replica, const Share& share,
                               int64_t first_row, Slot& slot) {
  const size_t lane = blueprint_.mirror->replicas[replica].lane;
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
  if (!from_source) {
    return absl::InternalError("a step has rows that are not resident");
  }
  const size_t fields = blueprint_.routes.size();
  const auto addresses = std::span(slot.addresses).last(fields);
  for (size_t field = 0; field < fields; ++field) {
    if (blueprint_.routes[field].recipe == nullptr) continue;
    pieces_[lane * fields + field].push_back(
        {order, share.padded, addresses[field].device});
  }
  return absl::OkStatus();
}

void Packer::AddLaunches(Slot& slot) {
  const size_t fields = blueprint_.routes.size();
  for (size_t i = 0; i < pieces_.size(); ++i) {
    const std::span<const GatherPiece> pieces = pieces_[i];
    if (pieces.empty()) continue;
    SlotMemory& memory = slot.lanes[i / fields];
    const Address room =
        memory.Take(Region::kStaged, static_cast<int64_t>(pieces.size_bytes()));
    std::memcpy(room.host, pieces.data(), pieces.size_bytes());
    ResidentGather& gather =
        memory.gathers.emplace_back(uplinks_[i / fields].gather(i % fields));
    gather.pieces = reinterpret_cast<const GatherPiece*>(room.device);
    gather.piece_count = std::ssize(pieces);
    gather.most_rows =
        std::ranges::max(pieces, {}, &GatherPiece::padded_rows).padded_rows;
  }
}

}  // namespace mirrorfeed::internal
