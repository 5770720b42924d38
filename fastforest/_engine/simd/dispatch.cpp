// Finds the kernels that both this build and this CPU have. Compiled for the baseline.
#include <string.h>

#include "../kernels/abi.hpp"

extern const fastforest::Kernels fastforest_portable, fastforest_avx2, fastforest_avx512,
    fastforest_avx512_vbmi, fastforest_neon;

// __builtin_cpu_supports also checks that the operating system saves the wide registers.
const fastforest::Kernels* fastforest::find_kernels(const char* isa,
                                                    [[maybe_unused]] bool may_use_vbmi) {
  if (!strcmp(isa, "portable")) return &fastforest_portable;
#ifdef FF_BUILT_AVX2
  const bool has_avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") &&
                        __builtin_cpu_supports("bmi2");
  if (!strcmp(isa, "avx2") && has_avx2) return &fastforest_avx2;
#ifdef FF_BUILT_AVX512
  const bool has_avx512 = has_avx2 && __builtin_cpu_supports("avx512f") &&
                          __builtin_cpu_supports("avx512bw") &&
                          __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  const bool use_vbmi = may_use_vbmi && __builtin_cpu_supports("avx512vbmi");
  if (!strcmp(isa, "avx512") && has_avx512)
    return use_vbmi ? &fastforest_avx512_vbmi : &fastforest_avx512;
#endif
#endif
#ifdef FF_BUILT_NEON
  if (!strcmp(isa, "neon")) return &fastforest_neon;
#endif
  return nullptr;
}
