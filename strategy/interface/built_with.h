// The optional parts that this build has.

#ifndef MIRRORFEED_STRATEGY_BUILT_WITH_H_
#define MIRRORFEED_STRATEGY_BUILT_WITH_H_

namespace mirrorfeed::internal {

inline constexpr bool kBuiltWithCuda = MIRRORFEED_HAS_CUDA;
inline constexpr bool kBuiltWithMpi = MIRRORFEED_HAS_MPI;

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_STRATEGY_BUILT_WITH_H_
