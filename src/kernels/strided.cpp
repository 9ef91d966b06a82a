// Builds descriptions in normal form. Every part of an ascending run is one too, so merging neighbours at each level
// recognises a contiguous type however it was described.
#include "kernels/strided.hpp"

#include <limits>
#include <string>
#include <utility>

#include "kernels/strided_node.hpp"
#include "tutti/error.hpp"

namespace tutti {
namespace {

using NodePointer = std::shared_ptr<const StridedNode>;

/// before + count * size, which must also be a valid extent.
std::uint64_t checked_size(std::uint64_t before, std::uint64_t count, std::uint64_t size) {
  std::uint64_t total = 0;
  if (__builtin_mul_overflow(count, size, &total) || __builtin_add_overflow(total, before, &total) ||
      total > std::numeric_limits<std::int64_t>::max()) {
    throw Error(Error::Kind::argument, "a datatype with " + std::to_string(count) + " elements of " +
                                           std::to_string(size) + " bytes reaches 2^63 bytes: check its counts");
  }
  return total;
}

std::uint64_t runs_in(const NodePointer& node) { return node ? node->runs : 1; }

/// `count` copies, `stride` apart, of `size` bytes laid out as `element`.
NodePointer repeated(const NodePointer& element, std::uint64_t size, std::uint64_t count, std::uint64_t stride) {
  if (count == 1 || (!element && stride == size)) return element;
  auto node = std::make_shared<StridedNode>();
  if (element && element->is_repeat() && stride == element->count * element->stride) {
    node->pieces = element->pieces;
    node->count = count * element->count;
    node->stride = element->stride;
  } else {
    node->pieces.push_back({0, size, element});
    node->count = count;
    node->stride = stride;
  }
  node->runs = count * runs_in(element);
  return node;
}

/// Whether two pieces of one size are laid out alike. Misses equal sequences that were built separately.
bool same_layout(const StridedNode* a, const StridedNode* b) {
  if (a == b) return true;
  return a != nullptr && b != nullptr && a->is_repeat() && a->count == b->count && a->stride == b->stride &&
         same_layout(a->pieces[0].node.get(), b->pieces[0].node.get());
}

bool is_evenly_spaced(const StridedNode& node) {
  const auto& pieces = node.pieces;
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    if (pieces[i].offset != i * pieces[1].offset || node.size_of(i) != node.size_of(0) ||
        !same_layout(pieces[i].node.get(), pieces[0].node.get())) {
      return false;
    }
  }
  return true;
}

/// Adds a piece to a sequence, joining it to the last one if they are adjacent runs.
void append(StridedNode& sequence, StridedNode::Piece piece) {
  if (!sequence.pieces.empty() && !piece.node) {
    StridedNode::Piece& last = sequence.pieces.back();
    if (!last.node && last.offset + sequence.size_of(sequence.pieces.size() - 1) == piece.offset) {
      last.end = piece.end;
      return;
    }
  }
  sequence.runs += runs_in(piece.node);
  sequence.pieces.push_back(std::move(piece));
}

}  // namespace

StridedNode::~StridedNode() {
  if (pieces.empty()) return;
  // While `next` is held here, the destructor of `heavy` finds it shared and does not descend into it.
  NodePointer& heavy = pieces[heaviest].node;
  while (heavy.use_count() == 1) {
    NodePointer next = heavy->pieces[heavy->heaviest].node;
    heavy = std::move(next);
  }
}

Strided::Strided(NodePointer node, std::uint64_t size, std::int64_t first)
    : node_(std::move(node)), size_(size), extent_(static_cast<std::int64_t>(size)), first_(first) {}

Strided Strided::run(std::uint64_t bytes) { return {nullptr, checked_size(0, bytes, 1), 0}; }

Strided Strided::repeat(const Strided& element, std::uint64_t count, std::int64_t stride) {
  const std::uint64_t size = checked_size(0, count, element.size_);
  if (size == 0) return {};
  return {repeated(element.node_, element.size_, count, stride), size, element.first_};
}

Strided Strided::sequence(std::span<const Field> fields) {
  auto node = std::make_shared<StridedNode>();
  std::uint64_t size = 0;
  std::uint64_t first = 0;
  for (const auto& [offset, count, element] : fields) {
    if (count == 0 || element.size_ == 0) continue;
    const std::uint64_t start = static_cast<std::uint64_t>(offset) + element.first_;
    if (size == 0) first = start;
    size = checked_size(size, count, element.size_);
    append(*node, {start - first, size, repeated(element.node_, element.size_, count, element.extent_)});
  }
  if (size == 0) return {};

  const auto& pieces = node->pieces;
  if (is_evenly_spaced(*node)) {
    const std::uint64_t stride = pieces.size() > 1 ? pieces[1].offset : 0;
    return {repeated(pieces[0].node, pieces[0].end, pieces.size(), stride), size, static_cast<std::int64_t>(first)};
  }
  node->pieces.shrink_to_fit();
  for (std::size_t i = 1; i < pieces.size(); ++i) {
    if (node->size_of(i) > node->size_of(node->heaviest)) node->heaviest = i;
  }
  return {std::move(node), size, static_cast<std::int64_t>(first)};
}

Strided Strided::with_extent(std::int64_t extent) const {
  Strided resized = *this;
  resized.extent_ = extent;
  return resized;
}

}  // namespace tutti
