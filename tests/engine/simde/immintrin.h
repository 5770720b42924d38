// Stands in for the compiler's header, so that any CPU can run the AVX-512 kernels.
#pragma once

#define FF_EMULATED
#define SIMDE_ENABLE_NATIVE_ALIASES
#define SIMDE_NO_NATIVE
#define SIMDE_NO_INLINE
#include <simde/x86/avx512.h>

#define __builtin_cpu_supports(feature) true

// What SIMDe 0.7 lacks.
#define __mmask16 simde__mmask16
#define __mmask64 simde__mmask64
#define _kor_mask64(a, b) ((a) | (b))
#undef _mm512_mask_cmpge_epi8_mask
#define _mm512_mask_cmpge_epi8_mask(flags, a, b) ((flags) & ~_mm512_cmpgt_epi8_mask(b, a))
#define _mm512_cvtepu8_epi32 widen_bytes
#define _mm512_cvtpd_ps narrow_doubles

inline __m256 narrow_doubles(__m512d doubles) {
  float floats[8];
  for (int i = 0; i < 8; ++i) floats[i] = float(doubles[i]);
  return _mm256_loadu_ps(floats);
}

inline __m512i widen_bytes(__m128i bytes) {
  int32_t words[16];
  for (int i = 0; i < 16; ++i) words[i] = reinterpret_cast<const uint8_t*>(&bytes)[i];
  return _mm512_loadu_si512(words);
}
