#include "runtime/interface/tables/block.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "mirrorfeed/status_macros.h"

namespace mirrorfeed::internal {
namespace {

bool IsPlainRun(const RowOrder& rows) {
  return rows.is_progression() && rows.positions.step == 1;
}

bool Continues(const Segment& first, const Segment& second) {
  return first.table == second.table && IsPlainRun(first.rows) &&
         IsPlainRun(second.rows) &&
         first.rows.positions[first.size()] == second.rows.positions.start;
}

}  // namespace

Segment Segment::List(TablePtr table, std::vector<int64_t> rows) {
  auto list = std::make_shared<const std::vector<int64_t>>(std::move(rows));
  const RowOrder order = RowOrder::List(list->data(), std::ssize(*list));
  return {std::move(table), order, std::move(list)};
}

Segment Segment::Own(TablePtr table, const RowOrder& rows) {
  if (rows.list == nullptr) return {std::move(table), rows};
  std::vector<int64_t> list(rows.count);
  rows.Expand(list.data());
  return List(std::move(table), std::move(list));
}

Segment Segment::At(const RowOrder& positions) const {
  if (positions.is_progression()) {
    return With(
        rows.Slice(positions[0], positions.count, positions.positions.step));
  }
  std::vector<int64_t> list(positions.count);
  positions.Expand(list.data());
  for (int64_t& row : list) row = rows[row];
  return List(table, std::move(list));
}

void Block::Clear() {
  segments_.clear();
  ends_.clear();
}

void Block::Truncate(int64_t count) {
  while (size() > count) {
    const int64_t cut = std::min(size() - count, segments_.back().size());
    ends_.back() -= cut;
    segments_.back().rows.count -= cut;
    if (segments_.back().size() > 0) return;
    segments_.pop_back();
    ends_.pop_back();
  }
}

void Block::Append(Segment segment) {
  if (segment.size() == 0) return;
  const int64_t end = size() + segment.size();
  if (!segments_.empty() && Continues(segments_.back(), segment)) {
    segments_.back().rows.count += segment.size();
    ends_.back() = end;
    return;
  }
  segments_.push_back(std::move(segment));
  ends_.push_back(end);
}

void Block::Append(const Block& other, int64_t first, int64_t count) {
  other.ForEachPart(first, count,
                    [this](const Segment& segment, const RowOrder& rows) {
                      Append(segment.With(rows));
                    });
}

void Block::AppendThrough(const Block& other,
                          absl::FunctionRef<TablePtr(const TablePtr&)> wrap) {
  const Table* last = nullptr;
  TablePtr wrapped;
  for (const Segment& segment : other.segments()) {
    if (std::exchange(last, segment.table.get()) != segment.table.get())
      wrapped = wrap(segment.table);
    Append({wrapped, segment.rows, segment.list_owner});
  }
}

absl::Status Block::AppendCompacted(const Block& other, MemoryPool& pool) {
  for (const Segment& segment : other.segments()) {
    MF_RETURN_IF_ERROR(segment.table->Compact(segment.rows, pool, *this));
  }
  return absl::OkStatus();
}

bool Block::is_dynamic() const {
  return std::ranges::any_of(segments_, [](const Segment& segment) {
    return segment.table->layout().is_dynamic();
  });
}

Block::Place Block::Locate(int64_t position) const {
  const auto index = std::ranges::upper_bound(ends_, position) - ends_.begin();
  const Segment& segment = segments_[index];
  return {&segment, position - (ends_[index] - segment.size())};
}

}  // namespace mirrorfeed::internal
