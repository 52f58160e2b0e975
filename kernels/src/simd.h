// Run-time choice of the instruction set. Loops are written once, over the
// same per-value logic as the CUDA kernels, and the compiler vectorises them
// for each target.

#ifndef MIRRORFEED_KERNELS_SRC_SIMD_H_
#define MIRRORFEED_KERNELS_SRC_SIMD_H_

namespace mirrorfeed::internal {

#ifdef __x86_64__
// `flatten` inlines the loop, which is what compiles it for AVX2.
template <typename Loop>
[[gnu::target("avx2,bmi2"), gnu::flatten]] void RunWithAvx2(Loop loop) {
  loop();
}
#endif

// `loop` should capture by value, so that its stores cannot alias its bounds.
template <typename Loop>
void RunVectorized(Loop loop) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    RunWithAvx2(loop);
    return;
  }
#endif
  loop();
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_SRC_SIMD_H_
