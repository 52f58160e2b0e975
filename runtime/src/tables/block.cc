#include "runtime/src/tables/block.h"

#include <iterator>
#include <utility>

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

void Block::Clear() {
  segments_.clear();
  ends_.clear();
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

Block::Place Block::Locate(int64_t position) const {
  const auto index = std::ranges::upper_bound(ends_, position) - ends_.begin();
  const Segment& segment = segments_[index];
  return {&segment, position - (ends_[index] - segment.size())};
}

}  // namespace mirrorfeed::internal
