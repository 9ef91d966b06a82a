// Rank arithmetic: one rank's neighbours in a tree over a layout.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "topology/layout.hpp"

namespace tutti {

/// How the siblings of one level are wired.
struct Shape {
  enum class Kind : std::uint8_t { knomial, chain, binary };
  static constexpr std::uint8_t kFlat = 30;

  Kind kind = Kind::knomial;
  /// A k-nomial tree has radix 2^radix_bits, and is flat once that reaches the number of siblings.
  std::uint8_t radix_bits = kFlat;

  /// Whether its subtrees are blocks of the siblings' Nesting, so that it can reduce in the layout's order.
  [[nodiscard]] bool nests() const { return kind == Kind::knomial; }
  /// Hops from the root to the furthest of `siblings`.
  [[nodiscard]] int depth(int siblings) const;
  /// The children of the busiest of `siblings`.
  [[nodiscard]] int fan(int siblings) const;
  bool operator==(const Shape&) const = default;
};

/// The shapes among the ranks of a cache, the caches of a socket and the sockets of a node.
using NodeShapes = std::array<Shape, 3>;
inline bool nests(const NodeShapes& shapes) { return std::ranges::all_of(shapes, &Shape::nests); }

constexpr Rank kNoRank = -1;

struct Tree {
  struct Branch {
    Rank rank;
    Range positions;  ///< Of its subtree if the shapes nest, otherwise of its own domain.
    int round;        ///< Children of one round head subtrees of about one size.
    bool leaf;        ///< Whether it has no children in this tree.
  };

  Rank parent = kNoRank;
  std::vector<Branch> children;  ///< Largest subtrees first.
};

/// Everybody in a range of positions hangs directly from the root.
Tree flat_tree(const Layout& layout, Range positions, Rank root, Rank me);

/// Spans one node level by level, so that data enters each cache and each socket once.
Tree node_tree(const Layout& layout, const NodeShapes& shapes, Rank root, Rank me);

/// One leader on each node. Lanes spread their leaders evenly over each node's positions, and so over its sockets.
struct Lane {
  int index = 0;
  int count = 1;
  Rank anchor = kNoRank;  ///< If set, it leads lane 0 on its node.

  [[nodiscard]] Rank leader(const Layout& layout, int node) const;
};

/// Spans a lane's leaders on all nodes but `skipped`. Trees with different roots share the relaying evenly.
Tree network_tree(const Layout& layout, Shape shape, const Lane& lane, int root_node, int my_node, int skipped = -1);

/// In an exchange between two blocks of a Nesting, who in `other` serves the member `index` of `own`.
inline int counterpart(Range own, int index, Range other) { return other.first + (index - own.first) % other.size(); }

/// Calls visit(member) for each member of `other` that the member `index` of `own` serves.
template <class Visit>
void for_each_served(Range own, int index, Range other, const Visit& visit) {
  for (int member = other.first + index - own.first; member < other.end; member += own.size()) visit(member);
}

/// Calls visit(block) for each block of a height within `whole`.
template <class Visit>
void for_each_block(const Nesting& nesting, int height, Range whole, const Visit& visit) {
  for (int index = whole.first; index < whole.end;) {
    const Range block = nesting.block(height, index);
    visit(block);
    index = block.end;
  }
}

}  // namespace tutti
