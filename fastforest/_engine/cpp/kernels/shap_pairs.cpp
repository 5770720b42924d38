// Path-dependent SHAP interaction values.
#include "shap/depth_first.hpp"

namespace fastforest {
namespace {

template <class Key>
using ShapPairs = DepthFirst<Key, true>;

}  // namespace
}  // namespace fastforest

FF_KERNEL(shap_pairs, DepthFirstTables, ShapPairs)
