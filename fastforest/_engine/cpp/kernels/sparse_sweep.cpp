// The sweep for sparse rows, whose masks come straight from the stored entries.
//
// A column has a mask for each rank, of which 0 is that of a missing value. An entry sets its row's
// bit in the mask of its rank, and the rows with no bit get the rank of an absent entry. ORed from
// the highest rank down to 1, the masks then hold the rows that have each rank or more.
#include "sparse_entries.hpp"
#include "swept_trees.hpp"

namespace fastforest {
namespace {

constexpr int kMostLevels = 20;
constexpr int kWaitingEntries = 64;
constexpr int kSearchLanes = 4;

struct SparseColumn {
  uint32_t first_mask, first_key, levels;
};

// The masks of one column. Those of a block are an empty one, then these in their order.
struct MaskRun {
  uint32_t highest_rank, absent_rank;
};

struct SparseSweepTables {
  EntryTables entries;
  const SparseColumn* columns;
  const void* keys;  // the search trees of shared/ranks.hpp
  const MaskRun* runs;
  ptrdiff_t n_masks;
  SweptSplits splits;
};

// An entry that has yet to be ranked. Its `bit` is that of its row in its column's first mask.
template <class Key>
struct Waiting {
  Key key;
  uint32_t first_key, bit;
};

// Ranks entries whose search trees all have that many `levels`, and sets their bits.
template <int Size, class Key>
FF_NOINLINE void set_bits(const Waiting<Key>* entries, size_t count, size_t levels, const Key* keys,
                          uint8_t* __restrict masks) {
  for (const Waiting<Key>* stop = entries + count; entries < stop; entries += kSearchLanes) {
    const Key* trees[kSearchLanes];
    size_t nodes[kSearchLanes];
    FF_UNROLL
    for (int k = 0; k < kSearchLanes; ++k)
      trees[k] = opaque(keys + entries[k].first_key), nodes[k] = 1;
    for (size_t left = levels; left; --left) {
      FF_UNROLL
      for (int k = 0; k < kSearchLanes; ++k)
        nodes[k] = double_and_add_less(nodes[k], trees[k][nodes[k]], entries[k].key);
    }
    FF_UNROLL
    for (int k = 0; k < kSearchLanes; ++k) {
      const size_t rank = nodes[k] - (size_t(1) << levels), bit = entries[k].bit;
      masks[rank * Size + bit / 8] |= uint8_t(1 << bit % 8);
    }
  }
}

// Turns the masks of each rank into those of that rank or more. Returns whether a value is missing.
template <int Size>
FF_NOINLINE bool join_ranks(const MaskRun* runs, size_t n_columns, Mask<Size>* masks) {
  Mask<Size> missing = Mask<Size>::filled(0);
  for (const MaskRun* stop = runs + n_columns; runs < stop; ++runs) {
    const MaskRun run = *runs;
    Mask<Size> above = Mask<Size>::filled(0);
    for (size_t rank = run.highest_rank; rank; --rank) {
      (above = above | masks[rank]).keep_whole();
      masks[rank].set(above);
    }
    const Mask<Size> absent = (above | masks[0]) ^ Mask<Size>::filled(~uint64_t(0));
    for (size_t rank = run.absent_rank > 0; rank <= run.absent_rank; ++rank)
      masks[opaque(rank)].set(masks[rank] | absent);
    missing = missing | masks[0];
    masks += run.highest_rank + 1;
  }
  const Mask<Size> none = Mask<Size>::filled(0);
  return memcmp(&missing, &none, Size);
}

// The test of a split in a block with missing values. Its second mask is the empty one, unless
// they go right.
struct AboveOrMissing {
  using Split = SweptSplit;

  template <int Size>
  static FF_INLINE Mask<Size> rows(const MaskArray<Size>& masks, Split split) {
    return masks.at(split.first(), 0) | masks.at(split.second(), 0);
  }
};

template <int Size, class Key>
struct SweptBlock {
  const Block& block;
  const SparseSweepTables& tables = tables_of<SparseSweepTables>(block);
  EntryReader<Key> reader;
  Waiting<Key>* waiting;
  Mask<Size>* masks;
  SweptTrees<Size> trees;

  SweptBlock(Arena& arena, const Block& block)
      : block(block),
        reader(arena, block, tables.entries, 0),
        waiting(arena.take<Waiting<Key>>(kMostLevels * kWaitingEntries)),
        masks(arena.take<Mask<Size>>(tables.n_masks)),
        trees(arena, block, tables.splits) {}

  // Entries wait for others whose searches are as long, so that no branch is mispredicted.
  FF_NOINLINE void set_entries() {
    const KeyMaker<Key> maker(*block.model);
    const Entries<Key> entries = reader.entries;
    const SparseColumn* const columns = tables.columns;
    Waiting<Key>* const lists = waiting;
    const auto set = [&](size_t levels, size_t count) {
      set_bits<Size>(lists + levels * kWaitingEntries, count, levels,
                     static_cast<const Key*>(tables.keys), reinterpret_cast<uint8_t*>(masks));
    };
    size_t counts[kMostLevels] = {};
    for (uint32_t row = 0; row < uint32_t(block.n_rows); ++row) {
      const size_t stop = reader.read(maker, block.first_row + row, 0);
      const uint32_t bit = row % Size * 8 + row / Size;
      for (size_t i = 0; i < stop; ++i) {
        const SparseColumn column = columns[entries.columns[i]];
        const size_t levels = column.levels, count = counts[levels];
        lists[levels * kWaitingEntries + count] = {entries.keys[i], column.first_key,
                                                   column.first_mask * (8 * Size) + bit};
        counts[levels] = (count + 1) % kWaitingEntries;
        if (count + 1 == kWaitingEntries) set(levels, kWaitingEntries);
      }
    }
    for (size_t levels = 0; levels < kMostLevels; ++levels) {
      // Setting the last entry's bit again changes nothing.
      Waiting<Key>* list = lists + levels * kWaitingEntries;
      for (size_t i = counts[levels]; i % kSearchLanes; ++i) list[i] = list[i - 1];
      set(levels, counts[levels]);
    }
  }

  void run() {
    memset(masks, 0, tables.n_masks * Size);
    set_entries();
    if (join_ranks(tables.runs, block.model->n_columns, masks + 1))
      trees.template run<AboveOrMissing>(masks, [](int) {});
    else
      trees.template run<OneMask<SweptSplit>>(masks, [](int) {});
  }
};

template <class Key>
struct SparseSweep {
  static void scratch(Arena& arena, const Block& block) {
    with_mask_for(block.n_rows, [&](auto mask) { SweptBlock<sizeof mask, Key>{arena, block}; });
  }

  static void run(const Block& block) {
    Arena arena{block.scratch};
    with_mask_for(block.n_rows,
                  [&](auto mask) { SweptBlock<sizeof mask, Key>(arena, block).run(); });
  }
};

}  // namespace
}  // namespace fastforest

FF_KERNEL(sparse_sweep, SparseSweepTables, SparseSweep)
