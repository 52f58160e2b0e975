#include "runtime/interface/tables/table.h"

#include "runtime/interface/tables/block.h"

namespace mirrorfeed::internal {

absl::Status Table::Compact(const RowOrder& rows, MemoryPool& /*pool*/,
                            Block& out) const {
  out.Append(Segment::Own(shared_from_this(), rows));
  return absl::OkStatus();
}

}  // namespace mirrorfeed::internal
