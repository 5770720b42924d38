// The deep kernel for a short block. Only its tables differ, so it calls the same loop.
#include "deep.hpp"

namespace fastforest {
inline namespace FF_ISA {
extern const Kernel deep_kernel;
}

namespace {

size_t scratch_of_deep(const Block* block) { return deep_kernel.scratch_bytes(block); }

void run_deep(const Block* block) { deep_kernel.run(block); }

}  // namespace
}  // namespace fastforest

FF_ENTER(short_deep, sizeof(DeepTables), scratch_of_deep, run_deep)
