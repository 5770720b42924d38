// Runs every kernel of one instruction set without Python, so that an emulator can check it.
// Reads arrays from standard input, each after its size in bytes; see test_neon.py for their order.
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <initializer_list>

#include "kernels/abi.hpp"

using namespace fastforest;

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

int main(int, char** arguments) {
  const Kernels* kernels = find_kernels(arguments[1]);
  Model m = {};
  Table table = {};
  Block block = {};
  bool joins_digits;
  m.outputs_take_turns = true;
  m.missing_value = __builtin_nan("");
  read_arrays(m.nodes, m.node_starts, m.leaf_starts, m.leaf_values, m.tree_outputs,
              m.category_starts, m.category_values, m.category_sets, m.category_runs,
              table.positions, table.first.data);
  read_numbers(m.n_columns, m.first_zero_missing, m.first_categorical, m.column_bits, m.leaf_width,
               m.n_outputs, m.wide_keys, m.float32_inputs, m.float32_sums, block.stop_tree,
               block.n_rows, table.width);
  read_arrays(m.ranks.keys, m.ranks.starts, m.ranks.levels);
  read_arrays(m.sweep.splits, m.sweep.split_tests, m.sweep.digit_starts, m.sweep.condition_starts,
              m.sweep.thresholds, m.sweep.member_starts, m.sweep.members, m.sweep.leaf_starts);
  read_numbers(m.sweep.most_buckets, m.sweep.most_leaves, joins_digits);
  if (!joins_digits) m.sweep.split_tests = nullptr;
  read_arrays(m.across.steps, m.across.step_starts, m.across.planes, m.across.code_lanes);
  read_numbers(m.across.n_planes, m.across.n_steps);

  table.first.is_double = true;
  table.first.stride = 8 * table.width;
  table.column_stride = 8;
  block.model = &m;
  block.table = &table;
  block.trees_per_pass = m.usual_depth = 1;
  block.padded_rows = (block.n_rows + kRowPadding - 1) / kRowPadding * kRowPadding;
  const size_t sums_bytes = block.padded_rows * m.n_outputs * (m.float32_sums ? 4 : 8);
  block.sums = allocate(sums_bytes);
  for (Kernel kernel : {kWalk, kSweep, kAcross}) {
    memset(block.sums, 0, sums_bytes);
    block.scratch = static_cast<char*>(allocate(kernels->scratch_bytes(&m, kernel, block.n_rows)));
    kernels->run(kernel, &block);
    fwrite(block.sums, 1, sums_bytes, stdout);
  }
}
