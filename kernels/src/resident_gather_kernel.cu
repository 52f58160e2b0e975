#include <cuda_runtime.h>

#include <algorithm>

#include "base/interface/arithmetic.h"
#include "kernels/interface/resident_gather.h"

namespace mirrorfeed::internal {
namespace {

constexpr int kThreads = 256;
constexpr int kUnitsPerThread = 4;
constexpr int kTileUnits = kThreads * kUnitsPerThread;
constexpr int64_t kMaxGridY = 65535;

// The consecutive output units of one block, which may start and end in the
// middle of rows. Tiles rather than rows keep all threads busy at any row size.
class Tile {
 public:
  // Works out each of the tile's source rows once, into `rows`.
  __device__ Tile(const GatherPiece& piece, int64_t units_per_row,
                  int64_t* rows)
      : first_unit_(int64_t{blockIdx.x} * kTileUnits), rows_(rows) {
    const int64_t left = piece.padded_rows * units_per_row - first_unit_;
    size_ = static_cast<int>(max(int64_t{0}, min(left, int64_t{kTileUnits})));
    const int64_t first_row = first_unit_ / units_per_row;
    first_column_ = first_unit_ - first_row * units_per_row;
    // Clamped to the tile, so that Locate divides in 32 bits.
    row_units_ = min(units_per_row, int64_t{kTileUnits});
    first_row_units_ = min(units_per_row - first_column_, int64_t{kTileUnits});
    if (size_ > 0) {
      const int row_count = RowOf(size_ - 1) + 1;
      for (int i = threadIdx.x; i < row_count; i += kThreads) {
        rows[i] = SourceRow(piece, first_row + i);
      }
    }
    __syncthreads();
  }

  __device__ int64_t first_unit() const { return first_unit_; }
  __device__ int size() const { return size_; }

  __device__ void Locate(uint32_t unit, int64_t& row, int64_t& column) const {
    const uint32_t i = RowOf(unit);
    row = rows_[i];
    column = i == 0 ? first_column_ + unit
                    : unit - first_row_units_ - (i - 1) * row_units_;
  }

 private:
  __device__ uint32_t RowOf(uint32_t unit) const {
    return (unit + row_units_ - first_row_units_) / row_units_;
  }

  int64_t first_unit_;
  int64_t first_column_;
  const int64_t* rows_;
  int size_;
  uint32_t row_units_;
  uint32_t first_row_units_;
};

template <typename Word>
__global__ void __launch_bounds__(kThreads)
    CopyKernel(const __grid_constant__ ResidentGather gather) {
  __shared__ int64_t rows[kTileUnits];
  const GatherPiece& piece = gather.pieces[blockIdx.y];
  const Tile tile(piece, gather.units_per_row, rows);
  Word* const out = reinterpret_cast<Word*>(piece.out) + tile.first_unit();
  // All loads go out before the first store waits for one.
  Word words[kUnitsPerThread];
#pragma unroll
  for (int i = 0; i < kUnitsPerThread; ++i) {
    if (const int unit = i * kThreads + threadIdx.x; unit < tile.size()) {
      int64_t row, column;
      tile.Locate(unit, row, column);
      words[i] = ReadUnit<Word>(gather, row, column);
    }
  }
#pragma unroll
  for (int i = 0; i < kUnitsPerThread; ++i) {
    if (const int unit = i * kThreads + threadIdx.x; unit < tile.size()) {
      out[unit] = words[i];
    }
  }
}

__global__ void __launch_bounds__(kThreads)
    TransformKernel(const __grid_constant__ ResidentGather gather) {
  __shared__ int64_t rows[kTileUnits];
  const GatherPiece& piece = gather.pieces[blockIdx.y];
  const Tile tile(piece, gather.units_per_row, rows);
  std::byte* const out = piece.out;
#pragma unroll 1
  for (int unit = threadIdx.x; unit < tile.size(); unit += kThreads) {
    int64_t row, column;
    tile.Locate(unit, row, column);
    TransformUnit(gather, row, column, out, tile.first_unit() + unit);
  }
}

using Kernel = void (*)(ResidentGather);

Kernel ChooseKernel(const ResidentGather& gather) {
  if (gather.op_count > 0) return TransformKernel;
  // clang-format off
  switch (gather.unit_bytes_in) {
    case 1:  return CopyKernel<uint8_t>;
    case 2:  return CopyKernel<uint16_t>;
    case 4:  return CopyKernel<uint32_t>;
    case 8:  return CopyKernel<uint64_t>;
    default: return CopyKernel<Cell>;
  }
  // clang-format on
}

}  // namespace

int LaunchResidentGather(const ResidentGather& gather, CUstream_st* stream) {
  const int64_t tiles =
      CeilDivide(gather.max_rows * gather.units_per_row, kTileUnits);
  if (tiles == 0) return cudaSuccess;
  for (int64_t first = 0; first < gather.piece_count; first += kMaxGridY) {
    ResidentGather part = gather;
    part.pieces += first;
    const dim3 grid(tiles, std::min(kMaxGridY, gather.piece_count - first));
    void* arguments[] = {&part};
    const cudaError_t error = cudaLaunchKernel(
        ChooseKernel(gather), grid, dim3(kThreads), arguments, 0, stream);
    if (error != cudaSuccess) return error;
  }
  return cudaSuccess;
}

}  // namespace mirrorfeed::internal
