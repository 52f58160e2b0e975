#include "runtime/src/tables/selection.h"

#include <algorithm>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "base/interface/arithmetic.h"
#include "runtime/interface/tables/failed_table.h"

namespace mirrorfeed::internal {
namespace {

// The selected elements of one segment, numbered from 0.
struct SelectedRows {
  int64_t RowOf(int64_t index) const {
    return all.rows[selection->At(before + index) - first];
  }

  Segment List(const RowOrder& indexes) const {
    std::vector<int64_t> rows(indexes.count);
    indexes.Expand(rows.data());
    for (int64_t& row : rows) row = RowOf(row);
    return Segment::List(all.table, std::move(rows));
  }

  Segment all;
  SelectionPtr selection;
  int64_t first;   // The position of the segment.
  int64_t before;  // The selected positions before that.
};

class SelectedRowsTable final : public Table {
 public:
  explicit SelectedRowsTable(SelectedRows rows)
      : Table(rows.all.table->shared_layout()), rows_(std::move(rows)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    return input().Write(rows_.List(rows).rows, out, arena);
  }

  bool VisitLists(size_t field, const RowOrder& rows,
                  ListVisitor visit) const override {
    return input().VisitLists(field, rows_.List(rows).rows, visit);
  }

  bool can_split() const override { return input().can_split(); }

  void Split(const RowOrder& rows, Block& out) const override {
    input().Split(rows_.List(rows).rows, out);
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    return input().Compact(rows_.List(rows).rows, pool, out);
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    input().ListReads(rows_.List(rows).rows, fields, list);
  }

  void AddSiblings(FieldMask& fields) const override {
    input().AddSiblings(fields);
  }

  std::string SourceLocation(int64_t row) const override {
    return input().SourceLocation(rows_.RowOf(row));
  }

 private:
  const Table& input() const { return *rows_.all.table; }

  SelectedRows rows_;
};

}  // namespace

void SelectedRuns::Append(int64_t first, int64_t count) {
  if (count == 0) return;
  if (runs_.empty() || runs_.back().first + runs_.back().count < first)
    runs_.push_back({first, 0, size_});
  runs_.back().count += count;
  size_ += count;
}

int64_t SelectedRuns::CountBefore(int64_t position) const {
  const auto later = std::ranges::upper_bound(runs_, position, {}, &Run::first);
  if (later == runs_.begin()) return 0;
  const Run& run = later[-1];
  return run.before + std::min(run.count, position - run.first);
}

int64_t SelectedRuns::At(int64_t index) const {
  if (index >= size_) return kUnbounded;
  const Run& run = std::ranges::upper_bound(runs_, index, {}, &Run::before)[-1];
  return run.first + (index - run.before);
}

Block SelectFrom(const Block& block, int64_t first,
                 const SelectionPtr& selection) {
  Block selected;
  for (const Segment& segment : block.segments()) {
    SelectedRows rows = {segment, selection, first,
                         selection->CountBefore(first)};
    first += segment.size();
    const RowOrder all =
        RowOrder::Run(0, selection->CountBefore(first) - rows.before);
    if (!FailureOf(*segment.table).ok()) {
      selected.Append(segment.With(segment.rows.Slice(0, all.count)));
    } else if (all.count <= kMaxListedRows) {
      selected.Append(rows.List(all));
    } else {
      selected.Append(
          {std::make_shared<SelectedRowsTable>(std::move(rows)), all});
    }
  }
  return selected;
}

}  // namespace mirrorfeed::internal
