#include "devices/interface/cuda_api.h"

namespace mirrorfeed::internal {

std::shared_ptr<CudaApi> CudaRuntime() { return nullptr; }

}  // namespace mirrorfeed::internal
