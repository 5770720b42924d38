// Runs every kernel of one instruction set without Python, so that an emulator can check it.
// Reads arrays from standard input, each after its size in bytes; see test_emulated.py for their
// order.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "abi.hpp"

using namespace fastforest;

namespace fastforest::FF_ISA {
extern const Isa isa;
}

static void* allocate(size_t size) { return aligned_alloc(64, size / 64 * 64 + 64); }

template <class T>
static void read_array(const T*& array) {
  uint64_t size;
  if (fread(&size, sizeof size, 1, stdin) != 1) abort();
  void* memory = allocate(size);
  if (fread(memory, 1, size, stdin) != size) abort();
  array = static_cast<const T*>(memory);
}

template <class... T>
static void read_arrays(const T*&... arrays) {
  (read_array(arrays), ...);
}

template <class... T>
static void read_numbers(T&... numbers) {
  const int64_t* next;
  read_array(next);
  ((numbers = T(*next++)), ...);
}

// Each word of a kernel's tables is a number, or else an array follows.
static const void* read_tables(size_t size) {
  const int64_t *words, *is_array;
  read_arrays(words, is_array);
  const void** fields = reinterpret_cast<const void**>(const_cast<int64_t*>(words));
  for (size_t i = 0; i < size / 8; ++i)
    if (is_array[i]) read_array(fields[i]);
  return fields;
}

int main(int, char** names) {
  Model m = {};
  Table table = {};
  Block block = {};
  m.outputs_take_turns = true;
  m.missing_value = __builtin_nan("");
  read_arrays(m.nodes, m.node_starts, m.leaf_starts, m.leaf_values, m.tree_outputs,
              m.category_starts, m.category_values, m.category_sets, m.category_runs,
              table.positions, table.first.data);
  read_numbers(m.n_columns, m.first_zero_missing, m.first_categorical, m.column_bits, m.leaf_width,
               m.n_outputs, m.wide_keys, m.float32_inputs, m.float32_sums, block.stop_tree,
               block.n_rows, table.width);

  m.leaves_per_tree = m.leaf_starts[1];
  for (int tree = 0; tree < block.stop_tree; ++tree)
    if (m.leaf_starts[tree + 1] != (tree + 1) * m.leaf_starts[1]) m.leaves_per_tree = 0;

  table.first.is_double = true;
  table.first.stride = 8 * table.width;
  table.column_stride = 8;
  block.model = &m;
  block.table = &table;
  block.trees_per_pass = 1;
  block.padded_rows = (block.n_rows + kRowPadding - 1) / kRowPadding * kRowPadding;
  const size_t sums_bytes = block.padded_rows * m.n_outputs * (m.float32_sums ? 4 : 8);
  block.sums = allocate(sums_bytes);
  while (*++names) {
    const Kernel* const* kernel = FF_ISA::isa.kernels;
    while (strcmp((*kernel)->name, *names)) ++kernel;
    memset(block.sums, 0, sums_bytes);
    block.tables = read_tables((*kernel)->tables_bytes);
    block.scratch = static_cast<char*>(allocate((*kernel)->scratch_bytes(&block)));
    (*kernel)->run(&block);
    fwrite(block.sums, 1, sums_bytes, stdout);
  }
}
