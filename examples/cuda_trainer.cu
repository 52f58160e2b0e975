// Runs a kernel on each replica's share of each batch of a pipeline file, here
// to sum the squared magnitudes of the complex128 field "state".
//
//   cuda_trainer examples/slices.yaml

#include <cuda/std/complex>
#include <iostream>
#include <vector>

#include "mirrorfeed/mirrorfeed.h"

namespace {

namespace mf = mirrorfeed;
using Complex = cuda::std::complex<double>;

__device__ double energy;  // Each GPU has its own.

__global__ void AddEnergy(const Complex* values, int64_t count) {
  double sum = 0;
  for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count;
       i += gridDim.x * blockDim.x) {
    sum += cuda::std::norm(values[i]);
  }
  atomicAdd(&energy, sum);
}

absl::StatusOr<double> TotalEnergy() {
  MF_ASSIGN_OR_RETURN(const std::vector<mf::DeviceInfo> gpus, mf::ListGpus());
  double total = 0;
  for (const mf::DeviceInfo& gpu : gpus) {
    double part = 0;
    cudaError_t error = cudaSetDevice(gpu.ordinal);
    if (error == cudaSuccess) {
      error = cudaMemcpyFromSymbol(&part, energy, sizeof(part));
    }
    if (error != cudaSuccess)
      return absl::InternalError(cudaGetErrorString(error));
    total += part;
  }
  return total;
}

absl::StatusOr<double> Train(const char* path) {
  MF_ASSIGN_OR_RETURN(mf::PipelineFile file, mf::LoadPipelineFile(path));
  file.strategy.devices = {"cuda"};
  MF_ASSIGN_OR_RETURN(const auto strategy,
                      mf::MirroredStrategy::Create(file.strategy));
  MF_ASSIGN_OR_RETURN(mf::Feed feed, strategy.Distribute(file.data, file.feed));
  for (const mf::Step& step : feed) {
    MF_RETURN_IF_ERROR(strategy.Run(step, [](mf::Replica& replica) {
      const auto state = replica["state"].values<Complex>();
      AddEnergy<<<8, 128, 0, replica.stream()>>>(state.data(), state.size());
    }));
  }
  MF_RETURN_IF_ERROR(feed.status());
  MF_RETURN_IF_ERROR(strategy.Synchronize());
  return TotalEnergy();
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::cerr << "usage: cuda_trainer PIPELINE_FILE\n";
    return 2;
  }
  const absl::StatusOr<double> total = Train(argv[1]);
  if (!total.ok()) {
    std::cerr << total.status() << '\n';
    return 1;
  }
  std::cout << "energy " << *total << '\n';
}
