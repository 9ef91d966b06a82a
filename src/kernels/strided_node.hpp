// The normal form behind Strided.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace tutti {

/// Bytes that are not one ascending run: a repeat of one piece, or a sequence of at least two. Offsets count from the
/// node's first packed byte and wrap, so that negative ones need no care. No piece is empty.
struct StridedNode {
  struct Piece {
    std::uint64_t offset;
    std::uint64_t end;                        ///< Packed bytes in this piece and those before it.
    std::shared_ptr<const StridedNode> node;  ///< Null for a run.
  };

  StridedNode() = default;
  StridedNode(const StridedNode&) = delete;
  StridedNode& operator=(const StridedNode&) = delete;
  ~StridedNode();

  [[nodiscard]] bool is_repeat() const { return count > 1; }
  [[nodiscard]] std::uint64_t start_of(std::size_t piece) const { return piece == 0 ? 0 : pieces[piece - 1].end; }
  [[nodiscard]] std::uint64_t size_of(std::size_t piece) const { return pieces[piece].end - start_of(piece); }

  std::vector<Piece> pieces;
  std::uint64_t count = 1;
  std::uint64_t stride = 0;
  /// How many runs the node expands to.
  std::uint64_t runs = 0;
  /// The largest piece. Any other has at most half of the node's bytes, so a walk that iterates into this one and
  /// recurses into the others is at most 64 calls deep, however deep the nesting.
  std::size_t heaviest = 0;
};

}  // namespace tutti
