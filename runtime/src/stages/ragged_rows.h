#ifndef MIRRORFEED_RUNTIME_SRC_STAGES_RAGGED_ROWS_H_
#define MIRRORFEED_RUNTIME_SRC_STAGES_RAGGED_ROWS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "runtime/interface/functions/function_def.h"
#include "runtime/interface/graph/node.h"
#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

// The input of a stage that makes ragged batches, as the rows of those.
class RaggedRows {
 public:
  // The input's properties, with its first dimensions ragged.
  static absl::StatusOr<Properties> Infer(Properties members);

  explicit RaggedRows(const Node& node);

  // Gives elements whose shapes are known the layout of the others.
  Block AsDynamic(const Block& members) const;
  // The layout of a batch of `rows` such rows.
  LayoutPtr BatchLayout(int64_t rows) const;

 private:
  const Node& node_;
  const ElementSpec& spec_;
  const FunctionDef to_dynamic_;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_RUNTIME_SRC_STAGES_RAGGED_ROWS_H_
