// A sequence of references to elements: what stages pass to one another.

#ifndef MIRRORFEED_RUNTIME_TABLES_BLOCK_H_
#define MIRRORFEED_RUNTIME_TABLES_BLOCK_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "kernels/interface/row_order.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// Some rows of one table. Ownership is per segment, never per row.
struct Segment {
  TablePtr table;
  RowOrder rows;
  // Keeps `rows.list` alive.
  std::shared_ptr<const void> list_owner = nullptr;

  static Segment List(TablePtr table, std::vector<int64_t> rows);
  // Copies the list of `rows`, if they have one.
  static Segment Own(TablePtr table, const RowOrder& rows);

  int64_t size() const { return rows.count; }
  Segment With(const RowOrder& slice) const {
    return {table, slice, list_owner};
  }
  // Its elements at these positions.
  Segment At(const RowOrder& positions) const;
};

class Block {
 public:
  int64_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  std::span<const Segment> segments() const { return segments_; }

  void Clear();
  // Keeps only the first `count` elements.
  void Truncate(int64_t count);

  void Append(Segment segment);
  // Appends `count` elements of `other`, from `first` on.
  void Append(const Block& other, int64_t first, int64_t count);
  void Append(const Block& other) { Append(other, 0, other.size()); }
  // Appends `other`, with each table replaced by one whose rows have the same
  // numbers.
  void AppendThrough(const Block& other,
                     absl::FunctionRef<TablePtr(const TablePtr&)> wrap);
  // Appends `other`; see Table::Compact.
  absl::Status AppendCompacted(const Block& other, MemoryPool& pool);

  // Whether any element's shapes are known only once it has been written.
  bool is_dynamic() const;

  // The segment that holds the element at `position`, and its place in that.
  struct Place {
    const Segment* segment;
    int64_t offset;
  };
  Place Locate(int64_t position) const;

  // See Table::SourceLocation.
  std::string SourceLocation(int64_t position) const {
    const auto [segment, offset] = Locate(position);
    return segment->table->SourceLocation(segment->rows[offset]);
  }

  // Calls `visit(segment, rows)` for each part of the `count` elements from
  // `first` on, in order.
  template <typename Visitor>
  void ForEachPart(int64_t first, int64_t count, Visitor visit) const {
    if (count == 0) return;
    auto [segment, offset] = Locate(first);
    for (; count > 0; ++segment, offset = 0) {
      const int64_t length = std::min(count, segment->size() - offset);
      visit(*segment, segment->rows.Slice(offset, length));
      count -= length;
    }
  }

 private:
  std::vector<Segment> segments_;
  std::vector<int64_t> ends_;  // The position after each segment.
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_BLOCK_H_
