#ifndef MIRRORFEED_STRATEGY_PATHS_STEP_SHAPE_H_
#define MIRRORFEED_STRATEGY_PATHS_STEP_SHAPE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "mirrorfeed/element.h"
#include "runtime/interface/tables/dynamic_tensor.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

// A step as so many rows of one layout.
struct StepShape {
  // For a ragged field: the dynamic tensors or strings in a row, which each
  // have an offset.
  int64_t ItemsPerRow(size_t field) const {
    return row->bytes(field) /
           static_cast<int64_t>(HoldsDynamicTensors(row->spec()[field].shape)
                                    ? sizeof(DynamicTensor)
                                    : sizeof(std::string_view));
  }

  // The spec of a replica's tensor that has `count` rows.
  FieldSpec ShareSpec(size_t field, int64_t count) const {
    const FieldSpec& one = row->spec()[field];
    return {one.name, one.dtype,
            has_row_axis ? one.shape.Stacked(count) : one.shape};
  }

  std::span<const int64_t> share_ends() const {
    return ends != nullptr ? *ends : std::span<const int64_t>();
  }

  LayoutPtr row;
  int64_t rows = 0;
  // If not, the one row is the whole element, and its tensors get no row axis.
  bool has_row_axis = true;
  // A copy of Table::share_ends, or null where the shares are even.
  std::shared_ptr<const std::vector<int64_t>> ends = nullptr;
};

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_PATHS_STEP_SHAPE_H_
