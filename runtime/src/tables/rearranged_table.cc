#include "runtime/src/tables/rearranged_table.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "runtime/interface/tables/failed_table.h"
#include "runtime/src/tables/picker.h"

namespace mirrorfeed::internal {

bool RearrangedTable::CanHold(const Block& elements) {
  return std::ranges::all_of(elements.segments(), [&](const Segment& segment) {
    return segment.table->layout() == elements.segments()[0].table->layout() &&
           FailureOf(*segment.table).ok();
  });
}

absl::Status RearrangedTable::Write(const RowOrder& rows, Outputs out,
                                    Arena& arena) const {
  if (rows.count == 0) return absl::OkStatus();
  const Segment found = Find(rows);
  return found.table->Write(found.rows, out, arena);
}

void RearrangedTable::ListReads(const RowOrder& rows, const FieldMask& fields,
                                ReadList& list) const {
  if (rows.count == 0) return;
  const Segment found = Find(rows);
  found.table->ListReads(found.rows, fields, list);
}

bool RearrangedTable::VisitLists(size_t field, const RowOrder& rows,
                                 ListVisitor visit) const {
  if (rows.count == 0) return true;
  const Segment found = Find(rows);
  return found.table->VisitLists(field, found.rows, visit);
}

bool RearrangedTable::can_split() const {
  return std::ranges::all_of(elements_.segments(), [](const Segment& segment) {
    return segment.table->can_split();
  });
}

void RearrangedTable::Split(const RowOrder& rows, Block& out) const {
  if (rows.count == 0) return;
  const Segment found = Find(rows);
  found.table->Split(found.rows, out);
}

void RearrangedTable::AddSiblings(FieldMask& fields) const {
  for (const Segment& segment : elements_.segments())
    segment.table->AddSiblings(fields);
}

std::string RearrangedTable::SourceLocation(int64_t row) const {
  const Segment found = Find(RowOrder::Run(row, 1));
  return found.table->SourceLocation(found.rows[0]);
}

Segment RearrangedTable::Find(const RowOrder& rows) const {
  std::vector<int64_t> positions(rows.count);
  rows.Expand(positions.data());
  FindPositions(positions);
  if (const Segment& only = elements_.segments()[0];
      only.size() == elements_.size()) {
    for (int64_t& position : positions) position = only.rows[position];
    return Segment::List(only.table, std::move(positions));
  }
  Block found;
  AppendAt(elements_, positions, found);
  return found.segments()[0];
}

}  // namespace mirrorfeed::internal
