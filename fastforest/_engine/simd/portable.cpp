// Whatever the compiler's baseline offers: SSE2 on x86-64.
#include "../kernels/common.hpp"

namespace fastforest {
namespace {

#if defined(__GNUC__)
constexpr int kVectorBytes = 16;
#else
constexpr int kVectorBytes = 8;
#endif

constexpr int kMostBytesInRegisters = 0;

}  // namespace
}  // namespace fastforest

#define FF_HAS_VECTOR_SEARCH 0
#define FF_HAS_BYTE_SHUFFLE 0
#include "../kernels/entry.hpp"

extern const fastforest::Kernels fastforest_portable = fastforest::kernels_with();
