// The gather that makes batches from a source that lives on the device, fused
// with the functions that follow it. This header holds all of its logic: the
// CUDA kernel and the CPU version only share out the units.

#ifndef MIRRORFEED_KERNELS_RESIDENT_GATHER_H_
#define MIRRORFEED_KERNELS_RESIDENT_GATHER_H_

#include <cstddef>
#include <cstdint>

#include "kernels/interface/host_device.h"
#include "kernels/interface/row_order.h"
#include "kernels/interface/value_op.h"

struct CUstream_st;

namespace mirrorfeed::internal {

// Some rows of one replica's tensor.
struct GatherPiece {
  RowOrder rows;
  // Rows to write in all; those past `rows` are zeros.
  int64_t padded_rows = 0;
  std::byte* out = nullptr;
};

// One launch: one field, for any number of steps and replicas. All pointers,
// those in the pieces too, are the device's.
//
// A unit is what one thread moves at once: a value if there are operations,
// and otherwise the widest word that divides a row.
struct ResidentGather {
  static constexpr int kMaxOps = 4;

  const std::byte* source = nullptr;
  int64_t units_per_row = 0;
  int unit_bytes_in = 0;
  int unit_bytes_out = 0;
  int op_count = 0;
  ValueOp ops[kMaxOps];  // NOLINT(*-c-arrays): std::array is host-only.

  const GatherPiece* pieces = nullptr;
  int64_t piece_count = 0;
  int64_t max_rows = 0;  // The largest `padded_rows`.
};

inline constexpr int64_t kPaddingRow = -1;

MF_HOST_DEVICE inline int64_t SourceRow(const GatherPiece& piece, int64_t i) {
  return i < piece.rows.count ? piece.rows[i] : kPaddingRow;
}

// Calls `visit` with a zero of the type that moves `bytes` in one instruction.
template <typename Visitor>
MF_HOST_DEVICE void VisitWord(int bytes, Visitor visit) {
  // clang-format off
  switch (bytes) {
    case 1:  return visit(uint8_t{});
    case 2:  return visit(uint16_t{});
    case 4:  return visit(uint32_t{});
    case 8:  return visit(uint64_t{});
    default: return visit(Cell{});
  }
  // clang-format on
}

template <typename Word>
MF_HOST_DEVICE Word ReadUnit(const ResidentGather& gather, int64_t row,
                             int64_t column) {
  if (row == kPaddingRow) return Word{};
  return reinterpret_cast<const Word*>(
      gather.source)[row * gather.units_per_row + column];
}

// Reads one value, applies the operations, and writes unit `unit` of `out`.
MF_HOST_DEVICE inline void TransformUnit(const ResidentGather& gather,
                                         int64_t row, int64_t column,
                                         std::byte* out, int64_t unit) {
  Cell cell{};
  VisitWord(gather.unit_bytes_in, [&]<typename Word>(Word) {
    cell = ToCell(ReadUnit<Word>(gather, row, column));
  });
  for (int i = 0; i < gather.op_count && row != kPaddingRow; ++i) {
    const ValueOp& op = gather.ops[i];
    const int64_t place = op.plane > 1 ? column / op.plane : column;
    const int64_t phase = op.channels > 1 ? place % op.channels : 0;
    VisitOp(op, [&]<typename From>(From, auto function) {
      cell = ToCell(function(Load<From>(&cell), phase));
    });
  }
  VisitWord(gather.unit_bytes_out, [&]<typename Word>(Word) {
    reinterpret_cast<Word*>(out)[unit] = Load<Word>(&cell);
  });
}

// For devices whose memory is the host's.
void RunResidentGather(const ResidentGather& gather);

// Queues the kernel on the current device, and returns its cudaError_t.
// Defined only in builds with CUDA.
int LaunchResidentGather(const ResidentGather& gather, CUstream_st* stream);

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_RESIDENT_GATHER_H_
