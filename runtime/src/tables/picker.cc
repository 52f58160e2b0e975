#include "runtime/src/tables/picker.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <iterator>
#include <memory>
#include <mutex>
#include <numeric>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "kernels/interface/gather.h"
#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/arena.h"
#include "runtime/interface/tables/failed_table.h"
#include "runtime/interface/tables/scratch.h"

namespace mirrorfeed::internal {
namespace {

// From this size on, a call for each element costs less than a second copy.
constexpr int64_t kLargeElement = 1024;

// Row i is row `rows[i]` of table `table_of_row[i]`.
class MixedTable final : public Table {
 public:
  MixedTable(std::vector<TablePtr> tables, std::vector<uint32_t> table_of_row,
             std::vector<int64_t> rows)
      : Table(tables[0]->shared_layout()),
        tables_(std::move(tables)),
        table_of_row_(std::move(table_of_row)),
        rows_(std::move(rows)),
        can_split_(std::ranges::all_of(tables_, &Table::can_split)),
        is_nested_(std::ranges::any_of(tables_, AsMixed, &TablePtr::get)) {}

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const override {
    if (!strings().empty()) {
      WriteStrings(rows, out);
      return absl::OkStatus();
    }
    if (is_nested_ && layout().total_bytes() < kLargeElement && rows.count > 1)
      return Flattened(rows).Write(RowOrder::Run(0, rows.count), out, arena);
    if (layout().total_bytes() < kLargeElement &&
        rows.count > std::ssize(tables_)) {
      return WriteByTable(rows, out, arena);
    }
    for (int64_t i = 0; i < rows.count; ++i) {
      MF_RETURN_IF_ERROR(TableOf(rows[i]).Write(
          RowOf(rows[i]), layout().Advanced(out, i), arena));
    }
    return absl::OkStatus();
  }

  const std::byte* Peek(size_t field, const RowOrder& rows) const override {
    if (rows.count != 1) return nullptr;
    return TableOf(rows[0]).Peek(field, RowOf(rows[0]));
  }

  bool VisitLists(size_t field, const RowOrder& rows,
                  ListVisitor visit) const override {
    for (int64_t i = 0; i < rows.count; ++i) {
      if (!TableOf(rows[i]).VisitLists(field, RowOf(rows[i]), visit))
        return false;
    }
    return true;
  }

  std::span<const std::string_view> strings() const override {
    std::call_once(has_collected_, [this] { CollectStrings(); });
    return strings_;
  }

  bool can_split() const override { return can_split_; }

  void Split(const RowOrder& rows, Block& out) const override {
    for (int64_t i = 0; i < rows.count; ++i) {
      TableOf(rows[i]).Split(RowOf(rows[i]), out);
    }
  }

  absl::Status Compact(const RowOrder& rows, MemoryPool& pool,
                       Block& out) const override {
    const ByTable sorted = SortByTable(rows);
    Block compacted;
    MF_RETURN_IF_ERROR(ForEachTable(
        sorted, [&](const Table& table, const RowOrder& own, int64_t) {
          return table.Compact(own, pool, compacted);
        }));
    Picker picker(out, rows.count);
    for (const int64_t place : sorted.places) {
      const auto [segment, offset] = compacted.Locate(place);
      picker.Pick(segment->table, segment->rows[offset]);
    }
    picker.Flush();
    return absl::OkStatus();
  }

  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override {
    ForEachTable(SortByTable(rows), [&](const Table& table, const RowOrder& own,
                                        int64_t) {
      table.ListReads(own, fields, list);
      return absl::OkStatus();
    }).IgnoreError();
  }

  void AddSiblings(FieldMask& fields) const override {
    for (const TablePtr& table : tables_) table->AddSiblings(fields);
  }

  std::string SourceLocation(int64_t row) const override {
    return TableOf(row).SourceLocation(rows_[row]);
  }

 private:
  struct ByTable {
    std::vector<int64_t> rows;    // The first table's rows come first.
    std::vector<int64_t> ends;    // Where each table's end.
    std::vector<int64_t> places;  // Where each row that was asked for is.
  };

  static const MixedTable* AsMixed(const Table* table) {
    return typeid(*table) == typeid(MixedTable)
               ? static_cast<const MixedTable*>(table)
               : nullptr;
  }

  // Those rows, straight from the tables beneath all mixtures. A shuffle draws
  // from dozens of an interleave's mixtures, but those from only a few files.
  MixedTable Flattened(const RowOrder& rows) const {
    std::vector<int64_t> numbers(rows.count);
    rows.Expand(numbers.data());
    // A level at a time, so that the cache misses of many rows overlap.
    std::vector<const MixedTable*> mixtures(rows.count, this);
    std::vector<const TablePtr*> leaves(rows.count);
    for (bool goes_on = true; std::exchange(goes_on, false);) {
      for (int64_t i = 0; i < rows.count; ++i) {
        const MixedTable* const mixed = mixtures[i];
        if (mixed == nullptr) continue;
        leaves[i] = &mixed->tables_[mixed->table_of_row_[numbers[i]]];
        numbers[i] = mixed->rows_[numbers[i]];
        mixtures[i] = mixed->is_nested_ ? AsMixed(leaves[i]->get()) : nullptr;
        goes_on |= mixtures[i] != nullptr;
      }
    }
    std::vector<TablePtr> tables;
    std::vector<uint32_t> table_of_row(rows.count);
    absl::flat_hash_map<const Table*, uint32_t> places;
    for (int64_t i = 0; i < rows.count; ++i) {
      const auto [place, is_new] =
          places.try_emplace(leaves[i]->get(), tables.size());
      if (is_new) tables.push_back(*leaves[i]);
      table_of_row[i] = place->second;
    }
    return {std::move(tables), std::move(table_of_row), std::move(numbers)};
  }

  const Table& TableOf(int64_t row) const {
    return *tables_[table_of_row_[row]];
  }
  RowOrder RowOf(int64_t row) const { return RowOrder::Run(rows_[row], 1); }

  // Records pass through several mixtures, such as an interleave and a shuffle.
  // Their views are cheaper to copy at each than to track down through all. The
  // first worker that needs them does it, so the ordering thread does not.
  void CollectStrings() const {
    std::vector<const std::string_view*> firsts;
    firsts.reserve(tables_.size());
    for (const TablePtr& table : tables_) {
      const std::span<const std::string_view> own = table->strings();
      if (own.empty()) return;
      firsts.push_back(own.data());
    }
    const size_t fields = layout().field_count();
    strings_.resize(rows_.size() * fields);
    for (size_t field = 0; field < fields; ++field) {
      for (size_t i = 0; i < rows_.size(); ++i) {
        strings_[i * fields + field] =
            firsts[table_of_row_[i]][rows_[i] * fields + field];
      }
    }
  }

  void WriteStrings(const RowOrder& rows, Outputs out) const {
    for (size_t field = 0; field < out.size(); ++field) {
      auto* const views = reinterpret_cast<std::string_view*>(out[field]);
      for (int64_t i = 0; views != nullptr && i < rows.count; ++i) {
        views[i] = strings_[rows[i] * out.size() + field];
      }
    }
  }

  ByTable SortByTable(const RowOrder& rows) const {
    ByTable sorted = {std::vector<int64_t>(rows.count),
                      std::vector<int64_t>(tables_.size()),
                      std::vector<int64_t>(rows.count)};
    std::vector<int64_t>& ends = sorted.ends;
    rows.Expand(sorted.places.data());
    for (const int64_t row : sorted.places) ++ends[table_of_row_[row]];
    std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), int64_t{0});
    for (int64_t& place : sorted.places) {
      const int64_t row = std::exchange(place, ends[table_of_row_[place]]++);
      sorted.rows[place] = rows_[row];
    }
    return sorted;
  }

  // Calls `visit(table, its rows, the place of the first)`.
  template <typename Visitor>
  absl::Status ForEachTable(const ByTable& sorted, Visitor visit) const {
    int64_t first = 0;
    for (size_t i = 0; i < tables_.size(); first = sorted.ends[i++]) {
      if (sorted.ends[i] == first) continue;
      MF_RETURN_IF_ERROR(visit(
          *tables_[i],
          RowOrder::List(&sorted.rows[first], sorted.ends[i] - first), first));
    }
    return absl::OkStatus();
  }

  // Has each table write all its rows at once, then puts them in order.
  absl::Status WriteByTable(const RowOrder& rows, Outputs out,
                            Arena& arena) const {
    const ByTable sorted = SortByTable(rows);
    Scratch scratch(arena.pool());
    MF_ASSIGN_OR_RETURN(const FieldPointers by_table,
                        scratch.TakeLike(out, layout(), rows.count));
    MF_RETURN_IF_ERROR(ForEachTable(
        sorted, [&](const Table& table, const RowOrder& own, int64_t first) {
          return table.Write(own, layout().Advanced(by_table, first), arena);
        }));
    for (size_t field = 0; field < out.size(); ++field) {
      if (out[field] == nullptr) continue;
      const int64_t bytes = layout().bytes(field);
      GatherRows({by_table[field], bytes, bytes}, sorted.places, out[field]);
    }
    return absl::OkStatus();
  }

  std::vector<TablePtr> tables_;
  std::vector<uint32_t> table_of_row_;
  std::vector<int64_t> rows_;
  bool can_split_;
  bool is_nested_;
  mutable std::once_flag has_collected_;
  mutable std::vector<std::string_view> strings_;
};

}  // namespace

void Picker::LookUp(const TablePtr& table) {
  auto known = index_of_table_.find(table.get());
  if (known == index_of_table_.end()) {
    // A failure stays apart, so that later stages can tell it.
    if (!tables_.empty() &&
        (tables_[0]->layout() != table->layout() || !FailureOf(*table).ok() ||
         !FailureOf(*tables_[0]).ok()))
      Flush();
    if (tables_.size() == 1) table_of_row_.reserve(rows_.capacity());
    // A shuffle's rows come from dozens of tables.
    if (constexpr size_t kFew = 4; tables_.size() == kFew) {
      index_of_table_.reserve(16 * kFew);
      tables_.reserve(16 * kFew);
    }
    table_of_row_.resize(rows_.size(), 0);
    known = index_of_table_.emplace(table.get(), tables_.size()).first;
    tables_.push_back(table);
  }
  current_index_ = known->second;
  RecentOf(table.get()) = {table.get(), current_index_};
}

void Picker::PickInTurns(std::span<const Run> runs, int64_t turn) {
  const int64_t length = runs[0].rows.count;
  const auto pick_cycle = [&](int64_t first) {
    for (const Run& run : runs) {
      for (int64_t i = first; i < first + turn; ++i)
        Pick(*run.table, run.rows[i]);
    }
  };
  pick_cycle(0);
  // Unless a change of layout has flushed some, later cycles repeat its tables.
  const int64_t cycle = std::ssize(runs) * turn;
  if (std::ssize(table_of_row_) < cycle) {
    for (int64_t first = turn; first < length; first += turn) pick_cycle(first);
    return;
  }
  const size_t start = rows_.size() - cycle;
  rows_.resize(start + runs.size() * length);
  table_of_row_.resize(rows_.size());
  std::vector<int64_t> expanded(length);
  for (size_t run = 0; run < runs.size(); ++run) {
    runs[run].rows.Expand(expanded.data());
    const uint32_t table = table_of_row_[start + run * turn];
    for (int64_t i = 0; i < turn; ++i) {
      size_t at = start + run * turn + i;
      for (int64_t from = i; from < length; from += turn, at += cycle) {
        rows_[at] = expanded[from];
        table_of_row_[at] = table;
      }
    }
  }
}

void AppendAt(const Block& all, std::span<const int64_t> positions,
              Block& out) {
  Picker picker(out, std::ssize(positions));
  for (const int64_t position : positions) {
    const auto [segment, offset] = all.Locate(position);
    picker.Pick(segment->table, segment->rows[offset]);
  }
  picker.Flush();
}

void Picker::Flush() {
  if (tables_.size() == 1) {
    out_.Append(Segment::List(std::move(tables_[0]), std::move(rows_)));
  } else if (!tables_.empty()) {
    const RowOrder all = RowOrder::Run(0, std::ssize(rows_));
    out_.Append(
        {std::make_shared<MixedTable>(
             std::move(tables_), std::move(table_of_row_), std::move(rows_)),
         all});
  }
  for (const auto& [table, index] : index_of_table_) RecentOf(table) = {};
  tables_ = {};
  table_of_row_ = {};
  rows_ = {};
  index_of_table_.clear();
}

}  // namespace mirrorfeed::internal
