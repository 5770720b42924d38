// Ranks a vector of rows at once, a row in each byte lane.
//
// Float32 keys are cut into four vectors of bytes. At each level of the search, a byte shuffle
// fetches the matching byte of each lane's threshold, and the bytes are compared from the lowest
// up. Float64 values and thresholds are rounded to float32 for this, which keeps their order: only
// a value that then ties with a threshold is searched for again, in full. Where the instruction set
// can look whole words up in registers, the keys are not cut.
//
// Needs from the instruction set: FF_HAS_BYTE_SHUFFLE and, if that is 1, the operations on Bytes or
// FF_HAS_WORD_TABLES.
#include "ranks.hpp"

#include "keys.hpp"

namespace fastforest {
namespace {

// Their keys fit the level-1 cache, and a thread's stack of 64 KiB.
constexpr int kTileRows = 128, kTileColumns = 48;

// Not a power of two, so that the columns do not compete for the same cache sets.
constexpr int kKeyStep = kTileRows + 16;

struct ColumnRanks {
  uint8_t *low, *high;
};

// Takes searches from the root, or from the positions that the top levels left in the low bytes.
template <bool FromRoot, class Key>
FF_NOINLINE void finish_searches(const SearchTree<Key> tree, const Key* keys, int n_rows,
                                 const ColumnRanks ranks) {
  constexpr int kInFlight = 8;
  for (int row = 0; row < n_rows; row += kInFlight) {
    size_t at[kInFlight];
    FF_UNROLL
    for (int i = 0; i < kInFlight; ++i)
      at[i] = FromRoot ? 1 : opaque(size_t(ranks.low[row + i])) + (1 << kByteLevels);
    tree.descend(FromRoot ? 0 : kByteLevels, keys + row, at);
    FF_UNROLL
    for (int i = 0; i < kInFlight; ++i) {
      at[i] ^= size_t(1) << tree.levels;
      write_scalar(ranks.low + row + i, uint8_t(at[i]));
      write_scalar(ranks.high + row + i, uint8_t(at[i] >> 8));
    }
  }
}

// Loads the keys of a tile's rows in one column. Returns the first, of a multiple of 64.
template <class Key>
const Key* load_column(const Block& block, int64_t first_row, int n_rows, int column, Key* keys) {
  memset(keys + (n_rows - 1) / 64 * 64, 0, 64 * sizeof(Key));
  load_keys<Key>(*block.model, *block.table, {first_row, n_rows, column, 1, keys, 1, kTileRows});
  return keys;
}

#if FF_HAS_WORD_TABLES
constexpr int kLeastLanes = 32;

struct WordSearch {
  Words key, at, upper;  // the lowest threshold so far that is not below the key
};

template <int Level = 0, int Count>
FF_INLINE void descend_words(const uint32_t* tree, int levels, WordSearch (&searches)[Count]) {
  FF_UNROLL
  for (WordSearch& search : searches) {
    const Words threshold = look_up_positions<Level>(tree, search.at), left = search.at + search.at;
    const auto is_above = search.key > threshold;
    search.at = is_above ? left + 1 : left, search.upper = is_above ? search.upper : threshold;
  }
  if constexpr (Level + 1 < kByteLevels)
    if (Level + 1 < levels) descend_words<Level + 1>(tree, levels, searches);
}

template <bool FindsTies, int Count>
FF_NOINLINE bool search_words(const uint32_t* tree, int levels, const uint32_t* keys, int n_rows,
                              uint8_t* ranks, uint8_t* ties) {
  using Sixteen = Values<uint8_t, 16>::Type;
  const uint32_t root = 1 << smaller(levels, kByteLevels);
  bool has_ties = false;
  for (int row = 0; row < n_rows; row += 16 * Count) {
    WordSearch searches[Count];
    FF_UNROLL
    for (int i = 0; i < Count; ++i)
      searches[i] = {read_as<Words>(keys + row + 16 * i), Words{} + 1, ~Words{}};
    descend_words(opaque(tree), levels, searches);
    Words least = ~Words{};
    FF_UNROLL
    for (int i = 0; i < Count; ++i) {
      write_as(ranks + row + 16 * i, __builtin_convertvector(searches[i].at ^ root, Sixteen));
      const Words gap = searches[i].upper - searches[i].key;
      least = gap < least ? gap : least;
    }
    if (!FindsTies || !has_zero(least)) continue;
    if (!has_ties) memset(ties, 1, kTileRows);
    has_ties = true;
    FF_UNROLL
    for (int i = 0; i < Count; ++i)
      write_as(ties + row + 16 * i,
               __builtin_convertvector(searches[i].upper != searches[i].key, Sixteen));
  }
  return has_ties;
}

template <bool FindsTies>
FF_INLINE bool search_tops(const RankTables& tables, int column, const uint32_t* keys, int n_rows,
                           uint8_t* ranks, uint8_t* ties) {
  const auto search = n_rows > 64            ? search_words<FindsTies, 8>
                      : n_rows > kLeastLanes ? search_words<FindsTies, 4>
                                             : search_words<FindsTies, 2>;
  return search(tables.words + tables.top_starts[column], tables.levels[column], keys, n_rows,
                ranks, ties);
}
#elif FF_HAS_BYTE_SHUFFLE
constexpr int kLeastLanes = kVectorBytes;

struct ByteSearch {
  Bytes key[4], at, least_difference;
};

// Fetches the threshold bytes of `Level`, whose positions are 2^Level and up.
template <int Level>
FF_INLINE void look_up_level(const uint8_t* table, Bytes at, Bytes (&found)[4]) {
  constexpr int kFirst = (1 << Level) / 16, kChunks = larger(kFirst, 1);
  FF_UNROLL
  for (int chunk = 0; chunk < kChunks; ++chunk) {
    const Bytes index = kChunks == 1 ? at : index_in_chunk(at, kFirst + chunk);
    FF_UNROLL
    for (int k = 0; k < 4; ++k) {
      const Bytes part = shuffle(repeat_16_bytes(table + 64 * (kFirst + chunk) + 16 * k), index);
      found[k] = chunk ? opaque_real(found[k] | part) : part;
    }
  }
}

template <bool FindsTies, int Level = 0, int Count>
FF_INLINE void descend_bytes(const uint8_t* table, int levels, ByteSearch (&searches)[Count]) {
  FF_UNROLL
  for (ByteSearch& search : searches) {
    Bytes threshold[4], above = {}, difference = {};
    look_up_level<Level>(table, search.at, threshold);
    FF_UNROLL
    for (int k = 0; k < 4; ++k) {
      // If the lower bytes are above the threshold's, an equal byte is enough.
      const Bytes ahead = saturated_difference(search.key[k], threshold[k]);
      above = ones_where_greater(ahead, above);
      difference |= ahead;
    }
    search.at = twice_less(search.at, above);
    if (FindsTies) search.least_difference = unsigned_min(search.least_difference, difference);
  }
  if constexpr (Level + 1 < kByteLevels)
    if (Level + 1 < levels) descend_bytes<FindsTies, Level + 1>(table, levels, searches);
}

template <bool FindsTies, int Count>
FF_NOINLINE bool search_bytes(const uint8_t* table, int levels, const uint32_t* keys, int n_rows,
                              uint8_t* ranks, uint8_t* ties) {
  const Bytes ones = plus(Bytes{}, -1), root = plus(Bytes{}, levels < 8 ? 1 << levels : 0);
  Bytes least = ones;
  for (int row = 0; row < n_rows; row += Count * kVectorBytes) {
    ByteSearch searches[Count];
    FF_UNROLL
    for (int i = 0; i < Count; ++i) {
      split_bytes(keys + row + i * kVectorBytes, searches[i].key);
      FF_UNROLL
      for (Bytes& byte : searches[i].key) byte ^= plus(Bytes{}, -kPlaneBias);
      searches[i].at = plus(Bytes{}, 1), searches[i].least_difference = ones;
    }
    descend_bytes<FindsTies>(opaque(table), levels, searches);
    FF_UNROLL
    for (int i = 0; i < Count; ++i) {
      write_as(ranks + row + i * kVectorBytes, in_row_order(searches[i].at ^ root));
      if (!FindsTies) continue;
      write_as(ties + row + i * kVectorBytes, in_row_order(searches[i].least_difference));
      least = unsigned_min(least, searches[i].least_difference);
    }
  }
  return FindsTies && has_zero(least);
}

// Writes the ranks in the top levels. Returns whether any of `ties` is 0, which marks a tie.
template <bool FindsTies>
FF_INLINE bool search_tops(const RankTables& tables, int column, const uint32_t* keys, int n_rows,
                           uint8_t* ranks, uint8_t* ties) {
  const auto search =
      n_rows > kLeastLanes ? search_bytes<FindsTies, 2> : search_bytes<FindsTies, 1>;
  const size_t start = tables.top_starts[column];
  return search(tables.bytes + start / 16 * 64 + start % 16, tables.levels[column], keys, n_rows,
                ranks, ties);
}
#endif

#if FF_HAS_BYTE_SHUFFLE
template <class Key>
void rank_in_lanes(const Block& block, const RankTables& tables, int64_t first_row, int n_rows,
                   int column, const uint32_t* short_keys, const ColumnRanks ranks) {
  constexpr bool kIsWide = sizeof(Key) == 8;
  const SearchTree<Key> tree(tables, column);
  alignas(64) uint8_t ties[kTileRows];
  const bool has_ties = search_tops<kIsWide>(tables, column, short_keys, n_rows, ranks.low, ties);
  if constexpr (!kIsWide) {
    if (tree.levels > kByteLevels) finish_searches<false>(tree, short_keys, n_rows, ranks);
  } else if (has_ties || tree.levels > kByteLevels) {
    Key full_keys[kTileRows];
    const Key* keys = load_column(block, first_row, n_rows, column, full_keys);
    if (tree.levels > kByteLevels)
      return (has_ties ? finish_searches<true, Key> : finish_searches<false, Key>)(tree, keys,
                                                                                   n_rows, ranks);
    for (int row = 0; row < n_rows; ++row)
      if (!ties[row]) ranks.low[row] = uint8_t(tree.rank(keys[row]));
  }
}
#endif

// Asks for the rows of the next tile, in order, where they are too wide for the hardware to
// foresee.
struct TilePrefetcher {
  int tile_rows = kTileRows;
  uintptr_t first = 0, stride = 0, per_column = 0;

  explicit TilePrefetcher(const Block& block) {
    const Table& table = *block.table;
    const ptrdiff_t step = table.first.stride, n_columns = block.model->first_categorical;
    if (table.views || block.n_rows < kTileRows || step <= 512 || step > 64 * n_columns) return;
    // Two tiles must fit the level-2 cache.
    if (step > 1536) tile_rows /= 2;
    first = uintptr_t(table.first.data), stride = step;
    per_column = tile_rows * stride / n_columns;
  }

  FF_INLINE void fetch_for(int64_t first_row, int column) const {
    const uintptr_t start = first + (first_row + tile_rows) * stride + column * per_column;
    FF_UNROLL_BY(4)
    for (uintptr_t at = 0; at < per_column; at += 64)
      FF_PREFETCH(reinterpret_cast<const void*>(start + at));
  }
};

template <class Key>
void rank_tiles(const Block& block, const RankTables& tables, const RankTile tile) {
  constexpr bool kIsWide = sizeof(Key) == 8;
  Model rounding = *block.model;
  // Rules that test for one float64 value cannot be applied to rounded ones.
  int stop_rounding = FF_HAS_BYTE_SHUFFLE ? rounding.first_categorical : 0;
  if (kIsWide) {
    const bool only_nan = rounding.missing_value != rounding.missing_value;
    stop_rounding = only_nan ? smaller(stop_rounding, rounding.first_zero_missing) : 0;
    // The thresholds allow for the source's band. This one makes flush-to-zero harmless.
    rounding.float32_inputs = true, rounding.zero_band = 0x1p-126;
  }
  const int stop = tile.first_column + tile.n_columns;
  stop_rounding = smaller(stop_rounding, stop);
  const TilePrefetcher next_tile(block);
  for (int row = 0; row < tile.n_rows; row += next_tile.tile_rows) {
    const int64_t first_row = tile.first_row + row;
    const int n_rows = smaller(next_tile.tile_rows, tile.n_rows - row);
    const auto ranks_of = [&](int column) {
      const ptrdiff_t at = (column - tile.first_column) * tile.column_step + row;
      return ColumnRanks{tile.low + at, tile.high + at};
    };
    int column = tile.first_column;
#if FF_HAS_BYTE_SHUFFLE
    alignas(64) uint32_t keys[kTileColumns][kKeyStep];
    // Spare lanes hold missing values, which never tie.
    const bool has_spare_lanes = n_rows % 64 && n_rows != kLeastLanes;
    for (int i = 0; has_spare_lanes && i < smaller(kTileColumns, tile.n_columns); ++i)
      memset(keys[i] + n_rows / 64 * 64, 0, 64 * sizeof(uint32_t));
    while (column < stop_rounding) {
      const int count = smaller(kTileColumns, stop_rounding - column);
      load_keys<uint32_t>(rounding, *block.table,
                          {first_row, n_rows, column, count, keys[0], 1, kKeyStep});
      for (int i = 0; i < count; ++i, ++column) {
        next_tile.fetch_for(first_row, column);
        rank_in_lanes<Key>(block, tables, first_row, n_rows, column, keys[i], ranks_of(column));
      }
    }
#endif
    for (Key full_keys[kTileRows]; column < stop; ++column) {
      next_tile.fetch_for(first_row, column);
      finish_searches<true>(SearchTree<Key>(tables, column),
                            load_column(block, first_row, n_rows, column, full_keys), n_rows,
                            ranks_of(column));
    }
  }
}

}  // namespace

void FF_ISA::rank_rows(const Block& block, const RankTables& tables, const RankTile& tile) {
  block.model->wide_keys ? rank_tiles<uint64_t>(block, tables, tile)
                         : rank_tiles<uint32_t>(block, tables, tile);
}

}  // namespace fastforest
