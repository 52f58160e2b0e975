#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_PACK_CURSOR_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_PACK_CURSOR_H_

#include <cstdint>
#include <memory>

#include "mirrorfeed/dataset.h"
#include "runtime/interface/graph/cursor.h"
#include "runtime/src/graph/measured_input.h"
#include "runtime/src/tables/packed_table.h"

namespace mirrorfeed::internal {

// All that a cursor of Pack needs of its stage.
struct Packing {
  int64_t length;
  PackOptions options;
  PackedRowFormat format;
  MeasuredInput::Options measuring = {};
};

std::unique_ptr<Cursor> MakeConcatenatingCursor(const Node& node,
                                                RunContext& context,
                                                Packing packing);
std::unique_ptr<Cursor> MakeBinPackingCursor(const Node& node,
                                             RunContext& context,
                                             Packing packing);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_PACK_CURSOR_H_
