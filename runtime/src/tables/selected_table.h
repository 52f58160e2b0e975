#ifndef MIRRORFEED_RUNTIME_TABLES_SELECTED_TABLE_H_
#define MIRRORFEED_RUNTIME_TABLES_SELECTED_TABLE_H_

#include <cstddef>
#include <vector>

#include "runtime/interface/tables/table.h"

namespace mirrorfeed::internal {

// The `fields` of `input`, in that order, none twice. Its rows have the same
// numbers.
TablePtr MakeSelectedTable(std::vector<size_t> fields, TablePtr input);

template <typename Entry>
std::vector<Entry> Selected(const std::vector<size_t>& fields,
                            const std::vector<Entry>& all) {
  std::vector<Entry> selected;
  selected.reserve(fields.size());
  for (const size_t field : fields) selected.push_back(all[field]);
  return selected;
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_TABLES_SELECTED_TABLE_H_
