#ifndef MIRRORFEED_RUNTIME_SRC_TABLES_PACKED_TABLE_H_
#define MIRRORFEED_RUNTIME_SRC_TABLES_PACKED_TABLE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "runtime/interface/tables/table.h"
#include "runtime/src/tables/measured.h"
#include "runtime/src/tables/padded_table.h"

namespace mirrorfeed::internal {

// `count` items of an element, from `first` on.
struct Piece {
  const Measured* read;
  int64_t element;
  int64_t first;
  int64_t count;
};

// Which pieces each row is made of. It keeps their reads alive. Immutable.
class RowPieces {
 public:
  virtual ~RowPieces() = default;

  virtual void Append(int64_t row, std::vector<Piece>& pieces) const = 0;
};

// What all the rows of one Pack have in common.
struct PackedRowFormat {
  // The elements' fields, and then the segments and the positions.
  LayoutPtr layout;
  std::shared_ptr<const Padding> padding;
  // Whether the elements take memory while a row refers to them.
  bool holds_bytes = true;
};

TablePtr MakePackedTable(PackedRowFormat format,
                         std::shared_ptr<const RowPieces> pieces);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_TABLES_PACKED_TABLE_H_
