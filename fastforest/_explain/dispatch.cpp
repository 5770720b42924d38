// Finds an instruction set's copy of the SHAP kernel. Compiled for the baseline.
#include <string.h>

#include "task.hpp"

extern const fastforest::ShapKernel fastforest_shap_portable, fastforest_shap_avx2,
    fastforest_shap_avx512;

const fastforest::ShapKernel* fastforest::find_shap_kernel([[maybe_unused]] const char* isa) {
#ifdef FF_BUILT_AVX2
  if (!strcmp(isa, "avx2")) return &fastforest_shap_avx2;
#endif
#ifdef FF_BUILT_AVX512
  if (!strcmp(isa, "avx512")) return &fastforest_shap_avx512;
#endif
  return &fastforest_shap_portable;
}
