#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_REARRANGED_TABLE_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_REARRANGED_TABLE_H_

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <utility>

#include "runtime/interface/tables/block.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// The elements of a block, in an order that is not spelled out row by row.
// Whoever writes a row finds it, so rows that nobody wants, such as another
// worker's, cost almost nothing.
class RearrangedTable : public Table {
 public:
  // Whether they have one layout, and none has failed.
  static bool CanHold(const Block& elements);

  absl::Status Write(const RowOrder& rows, Outputs out,
                     Arena& arena) const final;
  void ListReads(const RowOrder& rows, const FieldMask& fields,
                 ReadList& list) const override;
  bool VisitLists(size_t field, const RowOrder& rows,
                  ListVisitor visit) const final;
  bool can_split() const final;
  void Split(const RowOrder& rows, Block& out) const final;
  void AddSiblings(FieldMask& fields) const final;
  std::string SourceLocation(int64_t row) const final;

 protected:
  // It must be able to hold them, and they are not empty.
  explicit RearrangedTable(Block elements)
      : Table(elements.segments()[0].table->shared_layout()),
        elements_(std::move(elements)) {}

  const Block& elements() const { return elements_; }

 private:
  // Replaces rows of this table with their positions in elements().
  virtual void FindPositions(std::span<int64_t> rows) const = 0;

  // For at least one row.
  Segment Find(const RowOrder& rows) const;

  const Block elements_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_REARRANGED_TABLE_H_
