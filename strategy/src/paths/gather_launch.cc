#include "strategy/src/paths/gather_launch.h"

#include <algorithm>
#include <cassert>
#include <iterator>
#include <memory>
#include <numeric>

#include "mirrorfeed/status_macros.h"
#include "runtime/interface/tables/layout.h"

namespace mirrorfeed::internal {

absl::StatusOr<GatherLaunch> GatherLaunch::Create(
    FeedDevice& device, DType dtype, const Shape& row,
    std::span<const OwnedOp> ops) {
  assert(std::ssize(ops) <= ResidentGather::kMaxOps);
  GatherLaunch launch(device.stream());
  ResidentGather& gather = launch.gather_;
  for (const OwnedOp& owned : ops) {
    ValueOp& op = gather.ops[gather.op_count++] = owned.op;
    if (op.constants == nullptr) continue;
    MF_ASSIGN_OR_RETURN(
        op.constants,
        device.Upload(std::span(static_cast<const std::byte*>(op.constants),
                                op.constants_bytes())));
  }
  const int64_t row_bytes = FieldBytes(dtype, row);
  const int64_t widest_word = std::gcd(row_bytes, int64_t{sizeof(Cell)});
  gather.unit_bytes_in =
      static_cast<int>(ops.empty() ? widest_word : DTypeSize(dtype));
  gather.unit_bytes_out =
      static_cast<int>(ops.empty() ? widest_word : DTypeSize(ops.back().op.to));
  gather.units_per_row = row_bytes / gather.unit_bytes_in;
  return launch;
}

void GatherLaunch::Begin(TransferBuffers& buffers, int64_t max_pieces) {
  gather_.piece_count = 0;
  gather_.max_rows = 0;
  pieces_ = {};
  if (max_pieces == 0) return;
  const Address room =
      buffers.Take(Region::kStaged, max_pieces * int64_t{sizeof(GatherPiece)});
  pieces_ = std::span(reinterpret_cast<GatherPiece*>(room.host), max_pieces);
  gather_.pieces = reinterpret_cast<const GatherPiece*>(room.device);
}

void GatherLaunch::Add(const GatherPiece& piece) {
  assert(gather_.piece_count < std::ssize(pieces_));
  std::construct_at(&pieces_[gather_.piece_count++], piece);
  gather_.max_rows = std::max(gather_.max_rows, piece.padded_rows);
}

absl::Status GatherLaunch::Enqueue() const {
  return gather_.piece_count == 0 ? absl::OkStatus() : stream_->Gather(gather_);
}

}  // namespace mirrorfeed::internal
