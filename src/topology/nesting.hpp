// The balanced binary tree in which siblings are reduced.
#pragma once

#include <bit>
#include <cstdint>
#include <span>

namespace tutti {

/// The indices from `first` up to, and not including, `end`.
struct Range {
  int first = 0;
  int end = 0;

  [[nodiscard]] int size() const { return end - first; }
  [[nodiscard]] bool contains(int index) const { return first <= index && index < end; }
};

/// Cuts 0..count-1 into nested blocks. At height 0 each index is a block, and at depth() one block holds them all. A
/// block is made of at most two of the height below, and the blocks of one height differ in size by at most one.
class Nesting {
 public:
  explicit Nesting(int count) : count_(count), depth_(static_cast<int>(std::bit_width(unsigned(count - 1)))) {}

  [[nodiscard]] int depth() const { return depth_; }

  /// The block of this height that holds `index`.
  [[nodiscard]] Range block(int height, int index) const {
    if (height == 0) return {index, index + 1};
    if (height >= depth_) return {0, static_cast<int>(count_)};
    const std::uint64_t number = leaf(index) >> height;
    return {first_from(number << height), first_from((number + 1) << height)};
  }

  /// The height of the lowest block that holds both index - 1 and index.
  [[nodiscard]] int gap(int index) const { return static_cast<int>(std::bit_width(leaf(index - 1) ^ leaf(index))); }

 private:
  // The indices are spread evenly over the leaves of a complete tree.
  [[nodiscard]] std::uint64_t leaf(int index) const { return (std::uint64_t(index) << depth_) / count_; }
  [[nodiscard]] int first_from(std::uint64_t leaf) const {
    return static_cast<int>((leaf * count_ + (std::uint64_t{1} << depth_) - 1) >> depth_);
  }

  std::uint64_t count_;
  int depth_;
};

/// Sets each term's `joins` (see Term) so that neighbours across a lower gap are reduced first, and equal gaps from the
/// left. gap_before(i) is the height, below 128, of the gap between terms i - 1 and i.
template <class Term, class Gap>
void set_joins(std::span<Term> terms, const Gap& gap_before) {
  int open[128];  // Gaps that wait for their right side; they fall strictly towards the top.
  int depth = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const int next = i + 1 < terms.size() ? gap_before(i + 1) : 128;
    terms[i].joins = 0;
    for (; depth > 0 && open[depth - 1] <= next; --depth) ++terms[i].joins;
    open[depth++] = next;
  }
}

}  // namespace tutti
