// One instruction set's table of entry points.
#include "built.hpp"
#include "shared/collect.hpp"
#include "shared/keys.hpp"

namespace fastforest {
inline namespace FF_ISA {

#define FF_DECLARE(name) extern const Kernel name##_kernel;
FF_KERNELS(FF_DECLARE)
FF_DECLARE(derive)

#define FF_ADDRESS(name) &name##_kernel,
static const Kernel* const kernels[] = {FF_KERNELS(FF_ADDRESS) nullptr};

static void add_found_leaves(const Block* block, const uint32_t* leaves, int64_t tree_step) {
  const int n_trees = block->stop_tree - block->first_tree;
  collect<uint32_t>(*block, {block->first_tree, n_trees, 0, block->n_rows, leaves, tree_step, 1});
}

// The cost rule chooses among kernels at a few dozen rows.
constexpr int kShortBlockDoubles = is_worth_looking_up<double>(32) ? kMostDoublesInRegisters : 0;

extern const Isa isa = {kernels,          &derive_kernel,         has_refused_value,
                        add_found_leaves, kLaneStepTime,          kShuffleTime,
                        kLookupTime,      kMostFloatsInRegisters, kShortBlockDoubles};

}  // namespace FF_ISA
}  // namespace fastforest
