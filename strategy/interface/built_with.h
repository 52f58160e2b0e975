// The optional parts that this build has. They are functions, so that
// installing MPI or CUDA recompiles none of their callers.

#ifndef MIRRORFEED_STRATEGY_BUILT_WITH_H_
#define MIRRORFEED_STRATEGY_BUILT_WITH_H_

#include "devices/interface/cuda_api.h"

namespace mirrorfeed::internal {

inline bool BuiltWithCuda() { return CudaRuntime() != nullptr; }
bool BuiltWithMpi();

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_BUILT_WITH_H_
