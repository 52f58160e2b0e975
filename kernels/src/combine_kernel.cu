#include <cuda_runtime.h>

#include <algorithm>
#include <cstdint>

#include "base/interface/arithmetic.h"
#include "kernels/interface/combine.h"

namespace mirrorfeed::internal {
namespace {

constexpr int kCombineThreads = 256;
constexpr int64_t kMaxCombineBlocks = 65536;

template <typename T>
__global__ void __launch_bounds__(kCombineThreads)
    CombineKernel(const __grid_constant__ Combine combine) {
  const int64_t threads = int64_t{gridDim.x} * kCombineThreads;
  for (int64_t i = int64_t{blockIdx.x} * kCombineThreads + threadIdx.x;
       i < combine.count; i += threads) {
    CombineValues<T, 1>(combine, i, 1);
  }
}

using CombineFunction = void (*)(Combine);

CombineFunction CombineKernelFor(DType dtype) {
  // clang-format off
  switch (dtype) {
    case DType::kInt8:     return CombineKernel<int8_t>;
    case DType::kUInt8:    return CombineKernel<uint8_t>;
    case DType::kInt32:    return CombineKernel<int32_t>;
    case DType::kUInt32:   return CombineKernel<uint32_t>;
    case DType::kInt64:    return CombineKernel<int64_t>;
    case DType::kUInt64:   return CombineKernel<uint64_t>;
    case DType::kFloat16:  return CombineKernel<Float16>;
    case DType::kBFloat16: return CombineKernel<BFloat16>;
    case DType::kFloat32:  return CombineKernel<float>;
    case DType::kFloat64:  return CombineKernel<double>;
    default:               return nullptr;
  }
  // clang-format on
}

}  // namespace

int LaunchCombine(const Combine& combine, CUstream_st* stream) {
  if (combine.count == 0) return cudaSuccess;
  const dim3 grid(
      std::min(kMaxCombineBlocks, CeilDivide(combine.count, kCombineThreads)));
  Combine argument = combine;
  void* arguments[] = {&argument};
  return cudaLaunchKernel(CombineKernelFor(combine.dtype), grid,
                          dim3(kCombineThreads), arguments, 0, stream);
}

}  // namespace mirrorfeed::internal
