// Works out a block's derived columns, which _model/lookups.py describes.
#pragma once

#include "isa.hpp"

namespace fastforest {
inline namespace FF_ISA {

enum TermKind : uint8_t { kHash, kEqual, kAbove, kAboveOrMissing };

struct Lookup {
  int64_t first_term, n_terms, first_key, n_keys, first_column, n_columns;
  int64_t first_byte, first_bucket, shift;
};

struct LookupTables {
  const int32_t* input_features;
  const TermKind* input_kinds;
  const double* input_operands;
  const int64_t* term_inputs;
  const uint64_t* term_weights;
  const Lookup* entries;
  const uint32_t* buckets;  // [key >> shift]: how many of the lookup's keys have lower top bits
  const uint64_t* keys;
  const uint8_t* lines;
  ptrdiff_t n_inputs, n_lookups, n_columns, n_features;
};

struct LookupScratch {
  int32_t* inputs;  // [input][row]
  uint64_t* keys;
  uint32_t* places;
};

// Writes the byte of derived column c to bytes[c * step + row]. It may also write to three more
// columns, and to the rows up to `step`.
void look_up(const Block& block, const LookupScratch& scratch, uint8_t* bytes, ptrdiff_t step);

}  // namespace FF_ISA

namespace {

FF_INLINE const LookupTables& lookups_of(const Model& model) {
  return *static_cast<const LookupTables*>(model.lookups);
}

FF_INLINE LookupScratch take_lookup_scratch(Arena& arena, const Block& block) {
  const size_t n_rows = block.model->lookups ? block.n_rows : 0;
  return {arena.take<int32_t>(n_rows ? lookups_of(*block.model).n_inputs * n_rows : 0),
          arena.take<uint64_t>(n_rows), arena.take<uint32_t>(n_rows)};
}

// How many columns `look_up` needs room for.
FF_INLINE ptrdiff_t derived_room(const Model& model) {
  return model.lookups ? lookups_of(model).n_columns + 3 : 0;
}

}  // namespace
}  // namespace fastforest
