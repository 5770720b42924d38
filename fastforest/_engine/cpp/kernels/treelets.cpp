// Treelets: up to 64 rows at a time, with a row in each byte lane.
//
// A tree is cut into treelets, connected pieces of up to four splits. A lane holds the leftmost
// leaf below the node that its row has reached. A treelet makes its four tests for all the lanes,
// and their bits pick one of its five exits from a table. Only the lanes that are at its root take
// it.
//
// A test compares a plane with a threshold. A categorical split gets a plane of its own.
#include "shared/collect.hpp"
#include "shared/keys.hpp"
#include "windows.hpp"

#if FF_HAS_BYTE_SHUFFLE
namespace fastforest {
namespace {

// A place is 8 times an index, which suits x86 addressing. Exit 0 is the leftmost leaf, and exit
// k + 1 is the leftmost on the right of split k. The splits come parents first.
struct Treelet {
  uint16_t planes[4];
  uint8_t thresholds[4], exits[5];
  // Split k is met by the rows that would take exit e[k] so far. This is 2 * (e[1] + 2 * e[2] +
  // 6 * e[3]).
  uint8_t shape;
  uint16_t tree;  // its place in the group
};

// Trees go in groups, within which they take turns: a treelet must wait for its parent.
struct TreeletTables {
  WindowTables windows;
  const Treelet* treelets;
  const int64_t* group_starts;
  // The byte at which each categorical split's set starts: [group][column][split].
  const uint32_t* sets;
  const int64_t* set_starts;
  ptrdiff_t n_set_bytes, n_planes, group_trees;
};

constexpr int kMostRows = 64;
// The 16 bytes of a treelet that shuffles read.
constexpr int kFirstByte = sizeof(Treelet) - 16;
constexpr int kThresholds = offsetof(Treelet, thresholds) - kFirstByte;
constexpr int kExits = offsetof(Treelet, exits) - kFirstByte;

// For each shape and each outcome of the four tests, where the exit is among those bytes.
constexpr struct Shapes {
  alignas(16) uint8_t exits[24 * 16] = {};

  constexpr Shapes() {
    for (int i = 0; i < 24 * 16; ++i) {
      const int shape = i / 16, met_at[] = {0, shape % 2, shape / 2 % 3, shape / 6};
      int exit = 0;
      for (int k = 0; k < 4; ++k)
        if (exit == met_at[k] && (i >> (3 - k) & 1)) exit = k + 1;
      exits[i] = uint8_t(kExits + exit);
    }
  }
} kShapes;

// A categorical column's codes, as the byte and the bit of each in a set.
struct Codes {
  uint8_t byte[kMostRows], bit[kMostRows];
};

template <class Key>
struct TreeletScratch {
  int size, trees_at_once;
  WindowScratch ranks;
  Key* keys;
  Codes* codes;
  uint8_t *planes, *leaves;

  TreeletScratch(Arena& arena, const Block& block) {
    const Model& model = *block.model;
    const TreeletTables& tables = tables_of<TreeletTables>(block);
    size = block.n_rows <= kRunRows ? kRunRows : kMostRows;
    const int n_turns = smaller(model.n_outputs / model.leaf_width, 16);
    trees_at_once = int(tables.group_trees) * larger(2 * n_turns, 4);
    ranks = WindowScratch(arena, kMostRows);
    keys = arena.take<Key>(kMostRows);
    codes = arena.take<Codes>(model.n_columns - model.first_categorical);
    planes = arena.take<uint8_t>(tables.n_planes * size);
    leaves = arena.take<uint8_t>(trees_at_once * size);
  }
};

template <class Key>
void read_codes(const Block& block, int64_t first_row, int n_rows,
                const TreeletScratch<Key>& scratch) {
  const Model& model = *block.model;
  for (int column = model.first_categorical; column < model.n_columns; ++column) {
    memset(scratch.keys, 0, kMostRows * sizeof(Key));
    load_keys<Key>(model, *block.table, {first_row, n_rows, column, 1, scratch.keys, 1, kMostRows});
    Codes* __restrict codes = scratch.codes + (column - model.first_categorical);
    for (int row = 0; row < scratch.size; ++row) {
      const uint32_t code = uint32_t(scratch.keys[row]);
      codes->byte[row] = uint8_t(code / 8), codes->bit[row] = uint8_t(1 << code % 8);
    }
  }
}

// Gives some sets a plane each, which is -1 for their members. Looks at 128 codes, from `chunk` on.
template <int Size, bool IsFirst>
FF_INLINE void test_sets(const Model& model, const TreeletTables& tables, const Codes& codes,
                         int chunk, const int64_t* bounds, uint8_t* planes) {
  using Vector = decltype(vector_for<Size>());
  using Lanes = typename Values<int8_t, sizeof(Vector)>::Type;
  constexpr int kParts = Size / sizeof(Vector);
  Vector index[kParts], bit[kParts];
  FF_UNROLL
  for (int part = 0; part < kParts; ++part) {
    index[part] = index_in_chunk(read_as<Vector>(codes.byte + part * sizeof(Vector)), chunk);
    bit[part] = read_as<Vector>(codes.bit + part * sizeof(Vector));
  }
  const uint8_t* all_sets = model.category_sets + 16 * chunk;
  const ptrdiff_t n_bytes = tables.n_set_bytes - 16 * chunk;
  uint8_t last[16] = {};
  for (const uint32_t *start = tables.sets + bounds[0], *stop = tables.sets + bounds[1];
       start < stop; ++start, planes += Size) {
    const uint8_t* set = all_sets + *start;
    if (__builtin_expect(*start > n_bytes - 16, false))
      set = static_cast<const uint8_t*>(memcpy(last, set, n_bytes - *start));
    const Vector members = repeat_16_bytes(set, Vector{});
    FF_UNROLL
    for (int part = 0; part < kParts; ++part) {
      Lanes found = Lanes(shuffle(members, index[part]) & bit[part]) == Lanes(bit[part]);
      if (!IsFirst) found |= read_as<Lanes>(planes + part * sizeof(Vector));
      write_as(planes + part * sizeof(Vector), found);
    }
  }
}

template <int Size>
FF_NOINLINE void test_categories(const Model& model, const TreeletTables& tables, int group,
                                 const Codes* codes, uint8_t* planes) {
  const int n_columns = model.n_columns - model.first_categorical;
  const int64_t* starts = tables.set_starts + ptrdiff_t(group) * n_columns;
  for (int k = 0; k < n_columns; ++k) {
    uint8_t* own = planes + (tables.windows.n_windows + starts[k] - starts[0]) * Size;
    const int64_t n_codes = model.category_starts[k + 1] - model.category_starts[k] + 2;
    test_sets<Size, true>(model, tables, codes[k], 0, starts + k, own);
    for (int chunk = 1; 128 * chunk < n_codes; ++chunk)
      test_sets<Size, false>(model, tables, codes[k], chunk, starts + k, own);
  }
}

template <int Size>
FF_NOINLINE void take_treelets(const Treelet* treelet, const Treelet* stop, const uint8_t* planes,
                               uint8_t* leaves) {
  using Vector = decltype(vector_for<Size>());
  using Lanes = typename Values<int8_t, sizeof(Vector)>::Type;
  FF_UNROLL_BY(2)
  for (; treelet < stop; ++treelet) {
    const Vector own =
        repeat_16_bytes(reinterpret_cast<const uint8_t*>(treelet) + kFirstByte, Vector{});
    const Vector exits =
        repeat_16_bytes(kShapes.exits + 8 * opaque(size_t(treelet->shape)), Vector{});
    const Vector root = shuffle(own, plus(Vector{}, kExits));
    const size_t tree = opaque(size_t(treelet->tree));
    size_t places[4];
    Vector limits[4];
    FF_UNROLL
    for (int k = 0; k < 4; ++k) {
      places[k] = opaque(size_t(treelet->planes[k]));
      limits[k] = shuffle(own, plus(Vector{}, char(kThresholds + k)));
    }
    FF_UNROLL
    for (size_t row = 0; row < Size; row += sizeof(Vector)) {
      decltype(greater(own, own)) passed[4];
      FF_UNROLL
      for (int k = 0; k < 4; ++k)
        passed[k] = greater(limits[k], read_as<Vector>(planes + row + places[k] * (Size / 8)));
      const Lanes exit = Lanes(shuffle(own, shuffle(exits, join_bits(passed))));
      uint8_t* of_tree = leaves + row + tree * (Size / 8);
      const Lanes leaf = read_as<Lanes>(of_tree);
      write_as(of_tree, leaf == Lanes(root) ? exit : leaf);
    }
  }
}

template <int Size, class Key>
void take_rows(const Block& block, const TreeletScratch<Key>& scratch, int first_row, int n_rows) {
  const TreeletTables& tables = tables_of<TreeletTables>(block);
  const int group_trees = int(tables.group_trees);
  if (!block.is_prepared || block.n_rows > kMostRows) {
    fill_windows(block, tables.windows, scratch.ranks, block.first_row + first_row, n_rows,
                 scratch.planes, Size);
    read_codes(block, block.first_row + first_row, n_rows, scratch);
  }
  for (int first = block.first_tree, group = first / group_trees; first < block.stop_tree;) {
    const int origin = group * group_trees;
    const int stop = smaller(block.stop_tree, origin + scratch.trees_at_once);
    memset(scratch.leaves, 0, scratch.trees_at_once * Size);
    for (int tree = origin; tree < stop; tree += group_trees, ++group) {
      if (has_categories(*block.model))
        test_categories<Size>(*block.model, tables, group, scratch.codes, scratch.planes);
      take_treelets<Size>(tables.treelets + tables.group_starts[group],
                          tables.treelets + tables.group_starts[group + 1], scratch.planes,
                          scratch.leaves + (tree - origin) * Size);
    }
    collect<uint8_t>(block, {first, stop - first, first_row, n_rows,
                             scratch.leaves + (first - origin) * Size, Size, 1});
    first = stop;
  }
}

template <class Key>
struct Treelets {
  static void scratch(Arena& arena, const Block& block) { TreeletScratch<Key>(arena, block); }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    const TreeletScratch<Key> scratch(arena, block);
    for (int row = 0; row < block.n_rows; row += kMostRows) {
      const int n_rows = smaller(kMostRows, block.n_rows - row);
      n_rows <= kRunRows ? take_rows<kRunRows>(block, scratch, row, n_rows)
                         : take_rows<kMostRows>(block, scratch, row, n_rows);
    }
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(treelets, TreeletTables, Treelets)
#else
FF_NO_KERNEL(treelets)
#endif
