// Path-dependent SHAP values of many rows.
#include "shap/depth_first.hpp"

namespace fastforest {
namespace {

template <class Key>
using ShapBatch = DepthFirst<Key, false>;

}  // namespace
}  // namespace fastforest

FF_KERNEL(shap_batch, DepthFirstTables, ShapBatch)
