// Run-time choice of the instruction set. Loops are written once, over the
// same per-value logic as the CUDA kernels, and the compiler vectorises them
// for each target.

#ifndef MIRRORFEED_KERNELS_SIMD_H_
#define MIRRORFEED_KERNELS_SIMD_H_

namespace mirrorfeed::internal {

#ifdef __x86_64__
inline bool HasAvx2() {
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2") &&
         __builtin_cpu_supports("fma");
}

inline bool HasAvx512() {
  return __builtin_cpu_supports("avx512bw") &&
         __builtin_cpu_supports("avx512dq") &&
         __builtin_cpu_supports("avx512vl");
}

// `flatten` inlines the loop, which is what compiles it for the target. It is
// copied only here: a copy for the call would read what has just been stored in
// wider pieces, and so wait for all earlier stores to end.
template <typename Loop>
[[gnu::target("avx2,bmi2"), gnu::flatten]] void RunWithAvx2(const Loop& loop) {
  Loop{loop}();
}

template <typename Loop>
[[gnu::target("avx2,bmi2,fma"), gnu::flatten]] void RunWithFma(
    const Loop& loop) {
  Loop{loop}();
}

template <typename Loop>
[[gnu::target("avx512bw,avx512dq,avx512vl,bmi2,fma"), gnu::flatten]] void
RunWithAvx512(const Loop& loop) {
  Loop{loop}();
}
#else
inline bool HasAvx2() { return false; }
#endif

// `loop` should capture by value, so that its stores cannot alias its bounds.
template <typename Loop>
void RunVectorized(Loop loop) {
#ifdef __x86_64__
  if (HasAvx2()) return RunWithAvx2(loop);
#endif
  loop();
}

// The same with FMA, and AVX-512 too. It is not for all loops: given either,
// GCC fuses complex products even when told not to, which changes their bits.
template <typename Loop>
void RunWidest(Loop loop) {
#ifdef __x86_64__
  if (HasAvx512()) return RunWithAvx512(loop);
  if (HasAvx2()) return RunWithFma(loop);
#endif
  loop();
}

}  // namespace mirrorfeed::internal

#endif  // MIRRORFEED_KERNELS_SIMD_H_
