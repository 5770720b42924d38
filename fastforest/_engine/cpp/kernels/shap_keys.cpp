// Writes the keys of a chunk of the background. The answer is [column][row of the background].
#include "shared/keys.hpp"

namespace fastforest {
namespace {

struct ChunkPlace {
  ptrdiff_t first_row, n_rows;  // of the chunk, and of the whole background
};

template <class Key>
struct ShapKeys {
  static void scratch(Arena&, const Block&) {}

  static void run(const Block& block) {
    const auto& place = tables_of<ChunkPlace>(block);
    Key* keys = static_cast<Key*>(block.out) + place.first_row + block.first_row;
    load_keys<Key>(
        *block.model, *block.table,
        {block.first_row, block.n_rows, 0, block.model->n_columns, keys, 1, place.n_rows});
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(shap_keys, ChunkPlace, ShapKeys)
