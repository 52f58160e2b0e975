#include "strategy/src/delivery/packer.h"

#include <algorithm>
#include <cassert>
#include <cstring>
#include <iterator>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/failed_table.h"
#include "strategy/src/delivery/loss_tokens.h"

namespace mirrorfeed::internal {
namespace {

// Moving a share of this size costs less than starting a write for it.
constexpr int64_t kMaxMovedBytes = 2048;

void WritePadding(const std::optional<PaddingValue>& padding, std::byte* rows,
                  int64_t bytes) {
  if (!padding) {
    std::memset(rows, 0, bytes);
    return;
  }
  const int64_t size = DTypeSize(padding->dtype);
  for (int64_t i = 0; i < bytes; i += size)
    std::memcpy(rows + i, &padding->value, size);
}

void ListSources(const Table& table, int64_t step, const StepLayout& layout,
                 Slot& slot) {
  // A function of whole batches hides their rows.
  const Table& batches = table.can_split() ? table : table.origin();
  Block rows;
  if (!layout.shape.has_row_axis) {
    rows.Append({table.shared_from_this(), RowOrder::Run(step, 1)});
  } else if (batches.can_split()) {
    batches.Split(RowOrder::Run(step, 1), rows);
  }
  for (const Share& share : layout.shares) {
    std::vector<std::string>& own = slot.row_sources.emplace_back(share.count);
    for (int64_t i = 0; i < share.count && rows.size() == layout.shape.rows;
         ++i)
      own[i] = rows.SourceLocation(share.first + i);
  }
}

}  // namespace

Packer::Packer(const PhysicalPlan& plan, std::span<const Uploader> uploaders)
    : plan_(plan),
      strategy_(*plan.strategy),
      next_rows_(strategy_.groups.size() * plan.routes.size()),
      out_(plan.routes.size()) {
  for (const Route& route : plan.routes) {
    fields_.push_back(
        {.has_contiguous_rows = route.traits().has_contiguous_rows,
         .has_launcher = uploaders[0].HasLauncher(route.path->field()),
         .has_second_pass = route.path->two_pass() != nullptr});
  }
  for (int replica = 0; replica < strategy_.replicas(); ++replica) {
    const Device& device =
        strategy_.DeviceOf(strategy_.ReplicaCoreIndex(replica, 0));
    numa_nodes_.push_back(device.numa_node().value_or(kAnyNumaNode));
  }
}

absl::Status Packer::Pack(Slot& slot) {
  assert(slot.steps.empty() && slot.addresses.empty());
  FindRuns(slot);
  if (runs_.empty()) return absl::OkStatus();
  MF_RETURN_IF_ERROR(MakeRoom(slot));
  for (size_t field = 0; field < fields_.size(); ++field) {
    if (fields_[field].has_contiguous_rows) TakeContiguousRows(field, slot);
  }
  if (plan_.has_tiles)
    slot.core_tensors.resize(
        plan_.CoreTensorIndex(slot.range.elements.size(), 0, 0));

  int64_t next_row = 0;
  for (const StepRun& run : runs_) {
    const StepLayout& layout = layouts_[run.layout];
    const int64_t steps = run.elements->size();
    const int64_t rows = run.is_split ? layout.shape.rows : 0;
    step_ = std::ssize(slot.steps);
    slot.steps.Append(layout.shape, steps);
    if (run.is_split && IsDense(layout)) {
      PackDenseRun(run, next_row, slot);
    } else {
      for (int64_t i = 0; i < steps; ++i, ++step_)
        PackStep(run, i, next_row + i * rows, slot);
    }
    next_row += steps * rows;
  }
  assert(next_row == slot.rows.size());
  return absl::OkStatus();
}

// Ends the range at the first element that is known to fail.
void Packer::FindRuns(Slot& slot) {
  runs_.clear();
  // The last slot's last layout is likely to be this one's first.
  if (layouts_in_use_ > 1) {
    std::swap(layouts_[0], layouts_[layouts_in_use_ - 1]);
    layouts_in_use_ = 1;
  }
  for (const Segment& elements : slot.range.elements.segments()) {
    const Table& table = *elements.table;
    absl::Status failure = FailureOf(table);
    if (failure.ok()) failure = LayOut(table);
    if (!failure.ok()) {
      slot.range.error = std::move(failure);
      return;
    }
    const size_t layout = layouts_in_use_ - 1;
    const bool has_rows = layouts_[layout].shape.has_row_axis;
    runs_.push_back({&elements, layout, !has_rows || table.can_split()});
    if (!has_rows) {
      slot.rows.Append(elements);
    } else if (table.can_split()) {
      table.Split(elements.rows, slot.rows);
    }
  }
}

absl::Status Packer::LayOut(const Table& elements) {
  const LayoutPtr& element = elements.shared_layout();
  const std::span<const int64_t> ends = plan_.ShareEndsOf(elements);
  if (last_element_ != nullptr && *last_element_ == *element &&
      std::ranges::equal(ends,
                         layouts_[layouts_in_use_ - 1].shape.share_ends()))
    return absl::OkStatus();
  MF_ASSIGN_OR_RETURN(StepShape shape, plan_.ShapeOf(element));
  if (!ends.empty())
    shape.ends =
        std::make_shared<std::vector<int64_t>>(ends.begin(), ends.end());
  // If this throws, no half-written layout is taken for the last one.
  last_element_ = nullptr;
  if (layouts_in_use_ == layouts_.size()) layouts_.emplace_back();
  plan_.LayOut(shape, layouts_[layouts_in_use_++]);
  last_element_ = element;
  return absl::OkStatus();
}

// A slot grows only if the plan could not tell the largest step.
absl::Status Packer::MakeRoom(Slot& slot) const {
  for (size_t group = 0; group < slot.groups.size(); ++group) {
    RegionSizes needed;
    for (const StepRun& run : runs_)
      needed.Add(layouts_[run.layout].sizes[group], run.elements->size());
    MF_RETURN_IF_ERROR(
        slot.MakeRoom(plan_, group, slot.groups[group].buffers, needed));
  }
  return absl::OkStatus();
}

// One range for each device, which takes no more than its shares would apart.
void Packer::TakeContiguousRows(size_t field, Slot& slot) {
  for (size_t group = 0; group < slot.groups.size(); ++group) {
    std::optional<ShareLayout::Range> all;
    for (const StepRun& run : runs_) {
      for (const int replica_core : strategy_.groups[group].replica_cores) {
        const auto& rows = layouts_[run.layout]
                               .fields[replica_core * fields_.size() + field]
                               .rows;
        if (!rows) continue;
        all = {rows->region,
               (all ? all->bytes : 0) + run.elements->size() * rows->bytes};
      }
    }
    if (all)
      next_rows_[group * fields_.size() + field] =
          slot.groups[group].buffers.Take(all->region, all->bytes);
  }
}

bool Packer::IsDense(const StepLayout& layout) const {
  if (strategy_.groups.size() > 1 || strategy_.cores > 1 ||
      plan_.counts_others_rows || plan_.exchanges_loss_tokens() ||
      plan_.options.row_sources)
    return false;
  int64_t next_row = layout.shares.front().first;
  for (const Share& share : layout.shares) {
    if (share.first != next_row || share.padded != share.count) return false;
    next_row += share.count;
  }
  for (size_t field = 0; field < fields_.size(); ++field) {
    const Field& path = fields_[field];
    if (path.has_contiguous_rows || path.has_launcher || path.has_second_pass)
      return false;
    bool is_aligned = true;
    int64_t largest = 0;
    for (size_t i = field; i < layout.fields.size(); i += fields_.size()) {
      const ShareLayout& wanted = layout.fields[i];
      if (wanted.tensor || wanted.tile || !wanted.rows) return false;
      is_aligned &= AlignedSize(wanted.rows->bytes) == wanted.rows->bytes;
      largest = std::max(largest, wanted.rows->bytes);
    }
    if (!is_aligned && largest > kMaxMovedBytes) return false;
  }
  return true;
}

// Returns where the rows of all those steps are written, end to end.
std::byte* Packer::PlaceDenseField(const StepLayout& layout, int64_t steps,
                                   size_t field, std::span<Address> addresses,
                                   Slot& slot) const {
  const int64_t row_bytes = layout.shape.row->bytes(field);
  int64_t step_bytes = 0;
  for (const Share& share : layout.shares)
    step_bytes += AlignedSize(share.count * row_bytes);
  const Address all = slot.groups[0].buffers.Take(
      layout.fields[field].rows->region, steps * step_bytes);
  int64_t written = 0;
  int64_t placed = 0;
  for (size_t next = field; next < addresses.size();) {
    for (const Share& share : layout.shares) {
      const int64_t bytes = share.count * row_bytes;
      addresses[next] = {all.host + placed, all.device + placed};
      if (placed != written)
        slot.moves.push_back({all.host + written, all.host + placed, bytes});
      written += bytes;
      placed += AlignedSize(bytes);
      next += fields_.size();
    }
  }
  return all.host;
}

// One write serves all the replicas, and all the steps too unless other
// workers' rows lie between them. So a small step costs little more than its
// rows.
void Packer::PackDenseRun(const StepRun& run, int64_t first_row, Slot& slot) {
  const StepLayout& layout = layouts_[run.layout];
  const Layout& row = *layout.shape.row;
  const int64_t steps = run.elements->size();
  const size_t count = steps * layout.fields.size();
  slot.addresses.resize(slot.addresses.size() + count);
  for (size_t field = 0; field < fields_.size(); ++field) {
    out_[field] = PlaceDenseField(layout, steps, field,
                                  std::span(slot.addresses).last(count), slot);
  }

  slot.fill.set_numa_node(numa_nodes_[0]);
  const int64_t first_own = layout.shares.front().first;
  const int64_t own_rows =
      layout.shares.back().first + layout.shares.back().count - first_own;
  const int64_t steps_per_write = own_rows == layout.shape.rows ? steps : 1;
  int64_t done = 0;
  for (int64_t step = 0; step < steps; step += steps_per_write) {
    slot.rows.ForEachPart(first_row + step * layout.shape.rows + first_own,
                          steps_per_write * own_rows,
                          [&](const Segment& segment, const RowOrder& part) {
                            slot.fill.Add(*segment.table, part,
                                          row.Advanced(out_, done),
                                          {step_, own_rows, done});
                            done += part.count;
                          });
  }
}

void Packer::PackStep(const StepRun& run, int64_t index, int64_t first_row,
                      Slot& slot) {
  const StepLayout& layout = layouts_[run.layout];
  if (plan_.counts_others_rows) {
    FillOthersTargets(plan_, step_, *run.elements, index,
                      run.is_split ? std::optional(first_row) : std::nullopt,
                      slot);
  }
  if (run.is_split) {
    PackSplitStep(layout, first_row, slot);
  } else {
    PackUnsplitStep(run, index, slot);
  }
  if (plan_.options.row_sources)
    ListSources(*run.elements->table, run.elements->rows[index], layout, slot);
}

void Packer::PackSplitStep(const StepLayout& layout, int64_t first_row,
                           Slot& slot) {
  for (int replica = 0; replica < std::ssize(layout.shares); ++replica) {
    Place(layout, replica, first_row, slot);
    if (!WantsAny(out_)) continue;
    const Share& share = layout.shares[replica];
    int64_t left = share.count;
    slot.rows.ForEachPart(first_row + share.first, share.count,
                          [&](const Segment& segment, const RowOrder& rows) {
                            slot.fill.Add(*segment.table, rows, out_, step_);
                            left -= rows.count;
                            if (left > 0)
                              out_ =
                                  layout.shape.row->Advanced(out_, rows.count);
                          });
  }
}

void Packer::PackUnsplitStep(const StepRun& run, int64_t index, Slot& slot) {
  const StepLayout& layout = layouts_[run.layout];
  const Table& table = *run.elements->table;
  const RowOrder element = run.elements->rows.Slice(index, 1);
  if (plan_.split.replicas == 1) {
    Place(layout, 0, std::nullopt, slot);
    slot.fill.Add(table, element, out_, step_);
    return;
  }
  std::vector<Fill::Part> parts;
  parts.reserve(layout.shares.size());
  for (int replica = 0; replica < std::ssize(layout.shares); ++replica) {
    Place(layout, replica, std::nullopt, slot);
    parts.push_back(
        {layout.shares[replica].first, layout.shares[replica].count, out_});
  }
  slot.fill.AddScattered(table, element[0], std::move(parts), step_);
}

void Packer::Place(const StepLayout& layout, int replica,
                   std::optional<int64_t> first_row, Slot& slot) {
  const Share& share = layout.shares[replica];
  slot.fill.set_numa_node(numa_nodes_[replica]);
  for (int core = 0; core < strategy_.cores; ++core) {
    const int replica_core = strategy_.ReplicaCoreIndex(replica, core);
    const size_t group = strategy_.replica_cores[replica_core].group;
    SlotMemory& memory = slot.groups[group];
    for (size_t field = 0; field < fields_.size(); ++field) {
      const ShareLayout& wanted =
          layout.fields[replica_core * fields_.size() + field];
      const Address rows =
          wanted.rows ? TakeRows(group, field, *wanted.rows, slot) : Address();
      const Address tensor =
          wanted.tensor
              ? memory.buffers.Take(wanted.tensor->region, wanted.tensor->bytes)
              : rows;
      if (core == 0) {
        out_[field] = rows.host;
        slot.addresses.push_back(tensor);
      }
      if (wanted.rows && share.padded > share.count) {
        const int64_t filled = share.count * layout.shape.row->bytes(field);
        WritePadding(plan_.routes[field].padding, rows.host + filled,
                     wanted.rows->bytes - filled);
      }
      const Tile* tile = nullptr;
      if (wanted.tile) {
        CoreTensor& held = slot.core_tensors[plan_.CoreTensorIndex(
            step_, replica_core, field)];
        held = {wanted.tile, plan_.tensors[field].dtype, tensor};
        tile = &*held.tile;
      }
      const Field& path = fields_[field];
      if (path.has_launcher || (path.has_second_pass && core == 0)) {
        (path.has_launcher ? memory.shares[field] : slot.second_pass_shares)
            .push_back({step_, replica, core, field, share, first_row, rows,
                        tensor, tile});
      }
    }
  }
}

Address Packer::TakeRows(size_t group, size_t field,
                         const ShareLayout::Range& range, Slot& slot) {
  assert(range.region != Region::kDevice);
  if (!fields_[field].has_contiguous_rows)
    return slot.groups[group].buffers.Take(range.region, range.bytes);
  Address& next = next_rows_[group * fields_.size() + field];
  return std::exchange(next,
                       {next.host + range.bytes, next.device + range.bytes});
}

}  // namespace mirrorfeed::internal
