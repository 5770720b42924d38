// Finds the instruction sets that both this build and this CPU have. Compiled for the baseline.
#include "abi.hpp"
#include "built.hpp"
#include "constants.hpp"

namespace fastforest {

#define FF_DECLARE(name, is_here) \
  namespace name {                \
  extern const Isa isa;           \
  }
FF_BUILT_ISAS(FF_DECLARE)

// This also checks that the operating system saves the wide registers.
#define FF_CPU_HAS(feature) __builtin_cpu_supports(#feature)
#define FF_BUILT(name, is_here) {#name, is_here ? &name::isa : nullptr},
#define FF_UNBUILT(name) {#name, nullptr},

const IsaEntry* list_isas() {
  static const IsaEntry entries[] = {FF_BUILT_ISAS(FF_BUILT) FF_UNBUILT_ISAS(FF_UNBUILT){}};
  return entries;
}

#define FF_CONSTANT(name, value) {#name, value},

const Constant* list_constants() {
  static const Constant constants[] = {FF_CONSTANTS(FF_CONSTANT){}};
  return constants;
}

}  // namespace fastforest
