// Works out a block's derived columns, which _model/lookups.py describes.
#pragma once

#include "isa.hpp"
#include "totals.hpp"

namespace fastforest {
inline namespace FF_ISA {

enum TermKind : uint8_t { kHash, kEqual, kAbove, kAboveOrMissing };

// Ascending keys, of which the last stands for all that are not listed.
struct KeyList {
  int64_t first_key, last, first_bucket, shift;
};

// A lookup whose key is made and searched for.
struct Search {
  int64_t first_term, n_terms, first_column, n_columns, first_byte;
};

// A lookup with a cell for every combination of its inputs' codes; see grids.py. Each grid's axes
// and cells follow those of the one before.
struct Grid {
  uint32_t n_axes, first_column, n_columns, n_places;
};

struct Axis {
  uint32_t input, stride;
};

struct LookupTables {
  const int32_t* input_features;
  const TermKind* input_kinds;
  const double* input_operands;
  const KeyList* key_lists;  // the known hashes of each hashed input, then those of the searches
  const uint32_t* buckets;   // [key >> shift]: how many of the list's keys have lower top bits
  const uint64_t* keys;
  const Search* searches;
  const int64_t* term_inputs;
  const uint64_t* term_weights;
  const uint8_t* lines;
  const Grid* grids;
  const Axis* axes;
  const uint8_t* cells;
  ptrdiff_t spread, n_hashes, n_inputs, n_searches, n_grids, n_columns, n_features;
};

struct LookupScratch {
  int32_t* hashes;  // [input][row]
  uint16_t* codes;  // [input][row]: a test's outcome, or a hash's place among the known ones
  double* values;
  uint64_t* keys;
  uint32_t* places;
  uint16_t* short_places;
};

// Writes the byte of derived column c to bytes[c * step + row].
void look_up(const Block& block, const LookupScratch& scratch, uint8_t* bytes, ptrdiff_t step);

}  // namespace FF_ISA

namespace {

// Sets out[i] to cells[places[i]]. Loads and stores limit this, so they are shared.
FF_INLINE void pick_bytes(const uint8_t* cells, const uint16_t* places, ptrdiff_t count,
                          uint8_t* __restrict out) {
  ptrdiff_t i = 0;
#if FF_HAS_BYTE_SHUFFLE && FF_LITTLE_ENDIAN
  for (; i + 16 <= count; i += 16) {
    Values<uint8_t, 16>::Type found = {};
    FF_UNROLL
    for (int k = 0; k < 16; k += 2) {
      const uint32_t two = opaque(read_as<uint32_t>(places + i + k));
      found[k] = cells[uint16_t(two)], found = opaque_real(found);
      found[k + 1] = cells[two >> 16], found = opaque_real(found);
    }
    write_as(out + i, found);
  }
#endif
  for (; i < count; ++i) write_scalar(out + i, cells[places[i]]);
}

FF_INLINE const LookupTables& lookups_of(const Model& model) {
  return *static_cast<const LookupTables*>(model.lookups);
}

FF_INLINE LookupScratch take_lookup_scratch(Arena& arena, const Block& block) {
  if (!block.model->lookups) return {};
  const LookupTables& tables = lookups_of(*block.model);
  const size_t n_rows = block.n_rows;
  return {arena.take<int32_t>(tables.n_hashes * n_rows),
          arena.take<uint16_t>(tables.n_inputs * n_rows),
          arena.take<double>(n_rows),
          arena.take<uint64_t>(n_rows),
          arena.take<uint32_t>(n_rows),
          arena.take<uint16_t>(n_rows)};
}

FF_INLINE ptrdiff_t derived_count(const Model& model) {
  return model.lookups ? lookups_of(model).n_columns : 0;
}

}  // namespace
}  // namespace fastforest
