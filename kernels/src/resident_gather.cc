#include "kernels/interface/resident_gather.h"

#include <span>

namespace mirrorfeed::internal {

void RunResidentGather(const ResidentGather& gather) {
  for (const GatherPiece& piece :
       std::span(gather.pieces, gather.piece_count)) {
    int64_t unit = 0;
    for (int64_t i = 0; i < piece.padded_rows; ++i) {
      const int64_t row = SourceRow(piece, i);
      for (int64_t column = 0; column < gather.units_per_row; ++column) {
        TransformUnit(gather, row, column, piece.out, unit++);
      }
    }
  }
}

}  // namespace mirrorfeed::internal
