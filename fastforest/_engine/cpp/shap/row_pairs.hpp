// Interventional SHAP values of a tree that is too deep for patterns, from one row and one row of
// the background at a time. The two go down together, and both ways where a player parts them.
#pragma once

#include "tree.hpp"

namespace fastforest {
namespace {

template <class Key>
class RowPairs {
 public:
  // A row's keys, or its values, and how far apart they are.
  template <class T>
  struct Strided {
    T* first;
    int64_t step;
    T& operator[](int64_t at) const { return first[at * step]; }
  };

  RowPairs(Arena& arena, const Players& players)
      : players(players),
        sides(arena.take<Side>(players.count)),
        forks(arena.take<Parting>(players.count)) {}

  void start() { memset(sides, kUndecided, players.count); }

  void add(const Tree<Key>& tree, int output, double scale, Strided<const Key> row,
           Strided<const Key> other, Strided<double> values) {
    Parting* fork = forks;
    for (Path path{0, 0, 0, scale};;) {
      while (!tree.is_leaf(path.node)) {
        const int64_t column = tree.column(path.node), left = tree.left_child(path.node);
        const int32_t player = players.of_column[column];
        const auto child_of = [&](Key key) {
          return left + tree.with_test(path.node, [=](auto test) { return int64_t(test(key)); });
        };
        const int64_t own = child_of(row[column]), others = child_of(other[column]);
        if (own != others && sides[player] == kUndecided) {
          *fork++ = {{others, path.n_own, path.n_others + 1, path.weight}, player, 0, 0};
          sides[player] = kOwn;
          ++path.n_own;
          path.weight *= double(path.n_own) / (path.n_own + path.n_others);
        }
        path.node = sides[player] == kOthers ? others : own;
      }
      const double worth = path.weight * tree.leaf_value(path.node, output);
      double gain = worth / larger(path.n_own, 1), loss = worth / larger(path.n_others, 1);
      for (; fork != forks && sides[fork[-1].player] == kOthers; --fork) {
        values[fork[-1].player] -= loss;
        gain += fork[-1].gain, loss += fork[-1].loss;
        sides[fork[-1].player] = kUndecided;
      }
      if (fork == forks) return;
      Parting& last = fork[-1];
      values[last.player] += gain;
      last.gain = gain, last.loss = loss;
      sides[last.player] = kOthers;
      path = last.later;
      path.weight *= double(path.n_others) / (path.n_own + path.n_others);
    }
  }

 private:
  enum Side : uint8_t { kUndecided, kOwn, kOthers };

  struct Path {
    int64_t node;
    int32_t n_own, n_others;  // how many players follow the row, and the background's
    double weight;            // n_own! n_others! / (n_own + n_others)!, scaled
  };

  struct Parting {
    Path later;
    int32_t player;
    double gain, loss;  // what the leaves on the row's side give to the players above
  };

  const Players players;
  Side* const sides;
  Parting* const forks;
};

}  // namespace
}  // namespace fastforest
