#include <cuda_runtime.h>

#include "base/interface/arithmetic.h"
#include "kernels/interface/image_batch.h"

namespace mirrorfeed::internal {
namespace {

constexpr int kPixelsInABlock = 256;

__global__ void __launch_bounds__(kPixelsInABlock)
    ImageKernel(const __grid_constant__ ImageBatch batch) {
  const int32_t pixel = blockIdx.x * kPixelsInABlock + threadIdx.x;
  const auto width = static_cast<int32_t>(batch.grid.width);
  if (pixel < batch.grid.pixel_count()) {
    MakePixel(batch, batch.pieces[blockIdx.y], pixel / width, pixel % width);
  }
}

}  // namespace

int LaunchImageBatch(const ImageBatch& batch, CUstream_st* stream) {
  const dim3 grid(CeilDivide(batch.grid.pixel_count(), kPixelsInABlock),
                  batch.piece_count);
  void* arguments[] = {const_cast<ImageBatch*>(&batch)};
  return cudaLaunchKernel(ImageKernel, grid, dim3(kPixelsInABlock), arguments,
                          0, stream);
}

}  // namespace mirrorfeed::internal
