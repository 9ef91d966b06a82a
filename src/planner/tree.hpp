// A route whose ranks can be given other parents.
#pragma once

#include <vector>

#include "planner/network.hpp"

namespace tutti::planner {

class Tree {
 public:
  /// A rank that `hops` do not reach is its own parent, as the source is.
  Tree(const Network& network, const Hops& hops);

  [[nodiscard]] const std::vector<Rank>& parents() const { return parents_; }
  [[nodiscard]] Rank parent(Rank rank) const { return parents_[rank]; }
  [[nodiscard]] int depth(Rank rank) const { return depths_[rank]; }
  [[nodiscard]] int height() const;

  /// Whether it stays a tree if `rank` is fed by `parent`.
  [[nodiscard]] bool can_move(Rank rank, Rank parent) const;
  /// How much that would add to the sum of all depths.
  [[nodiscard]] int deepening(Rank rank, Rank parent) const {
    return sizes_[rank] * (depths_[parent] + 1 - depths_[rank]);
  }
  void move(Rank rank, Rank parent);

 private:
  void measure();

  std::vector<Rank> parents_;
  std::vector<int> depths_;
  std::vector<int> sizes_;  // Of the subtree under each rank, itself included.
};

}  // namespace tutti::planner
