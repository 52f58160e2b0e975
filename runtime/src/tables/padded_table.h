#ifndef MIRRORFEED_RUNTIME_TABLES_PADDED_TABLE_H_
#define MIRRORFEED_RUNTIME_TABLES_PADDED_TABLE_H_

#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/interface/value_op.h"
#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// How elements are brought to one shape.
struct Padding {
  Cell FillerOf(size_t field, DType dtype) const {
    return dtype == DType::kString ? ToCell(std::string_view(texts[field]))
                                   : values[field];
  }

  // By field: the value that fills the gaps, or for strings, the text.
  std::vector<Cell> values;
  std::vector<std::string> texts;
  // The fields whose first dimension is added, as an int64, after all others.
  std::vector<size_t> measured;
};

// `input` with the shapes of `layout`, which are known, and nowhere smaller
// than those of a row that is written. Its rows have the same numbers.
// `padding` may be null if all those shapes are exact.
TablePtr MakePaddedTable(LayoutPtr layout,
                         std::shared_ptr<const Padding> padding,
                         TablePtr input);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_PADDED_TABLE_H_
