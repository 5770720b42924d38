// Brings in the vector operations of the instruction set that FF_ISA names.
#pragma once

#define FF_QUOTE(words) #words
#define FF_PATH(words) FF_QUOTE(words)
// clang-format off
#include FF_PATH(isa/FF_ISA.hpp)
// clang-format on

// Enters a kernel under the name that meson.build lists. `Loop` is a template over the type of
// keys, with the functions `scratch(Arena&, const Block&)` and `run(const Block&)`.
#define FF_KERNEL(name, Tables, Loop) FF_ENTER(name, sizeof(Tables), scratch_of<Loop>, run_of<Loop>)
// For an instruction set that is too poor for the kernel.
#define FF_NO_KERNEL(name) FF_ENTER(name, 0, nullptr, nullptr)
#define FF_ENTER(name, ...)                                 \
  namespace fastforest {                                    \
  inline namespace FF_ISA {                                 \
  extern const Kernel name##_kernel = {#name, __VA_ARGS__}; \
  }                                                         \
  }

namespace fastforest {
namespace {

template <template <class> class Loop>
size_t scratch_of(const Block* block) {
  Arena arena{nullptr};
  block->model->wide_keys ? Loop<uint64_t>::scratch(arena, *block)
                          : Loop<uint32_t>::scratch(arena, *block);
  return arena.used;
}

template <template <class> class Loop>
void run_of(const Block* block) {
  block->model->wide_keys ? Loop<uint64_t>::run(*block) : Loop<uint32_t>::run(*block);
}

}  // namespace
}  // namespace fastforest
