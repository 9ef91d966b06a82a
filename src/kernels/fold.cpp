// Reduces any number of terms tile by tile. A tile's intermediate results stay in the L1 cache.
#include <algorithm>
#include <array>
#include <bit>
#include <cassert>
#include <cstring>

#include "kernels/casts.hpp"
#include "kernels/reduce.hpp"

namespace tutti {
namespace {

/// Half of the smallest L1 data cache in use.
constexpr std::size_t kScratchBytes = 16384;
constexpr std::size_t kMaxTileBytes = 2048;

Cast cast_for(const Reduction& reduction, Encoding encoding) {
  return reduction.casts != nullptr ? reduction.casts->by_encoding[static_cast<std::size_t>(encoding)] : Cast{};
}

/// The bytes that stand for `partial_bytes` of partial elements.
std::size_t stored_bytes(const Reduction& reduction, Encoding encoding, std::size_t partial_bytes) {
  const bool is_half = encoding == Encoding::exact && reduction.element_bytes != reduction.partial_bytes;
  return is_half ? partial_bytes / 2 : partial_bytes;
}

std::size_t stack_depth(std::span<const Term> terms) {
  std::size_t depth = 0;
  std::size_t deepest = 0;
  for (const Term& term : terms) {
    deepest = std::max(deepest, ++depth);
    assert(term.joins < depth);
    depth -= term.joins;
  }
  assert(depth == 1 && deepest <= kMaxFoldDepth);
  return deepest;
}

/// Partial bytes [offset, offset + bytes) of every term.
struct Tile {
  std::size_t offset;
  std::size_t bytes;
};

/// Entry i of the stack is a term in place, or the i-th `pitch` bytes of `scratch`. Only the last step writes to `out`,
/// which is why it may be a term.
void fold_tile(const Reduction& reduction, std::span<const Term> terms, std::byte* out, Encoding out_encoding,
               Tile tile, std::byte* scratch, std::size_t pitch) {
  const auto narrow = cast_for(reduction, out_encoding).narrow;
  out += stored_bytes(reduction, out_encoding, tile.offset);
  std::array<const std::byte*, kMaxFoldDepth> stack;
  std::size_t depth = 0;
  for (const Term& term : terms) {
    const std::byte* top = term.data + stored_bytes(reduction, term.encoding, tile.offset);
    if (const auto widen = cast_for(reduction, term.encoding).widen) {
      widen(scratch + depth * pitch, top, tile.bytes);
      top = scratch + depth * pitch;
    }
    for (int join = 0; join < term.joins; ++join) {
      --depth;
      const bool is_result = depth == 0 && &term == &terms.back() && narrow == nullptr;
      std::byte* const joined = is_result ? out : scratch + depth * pitch;
      reduction.combine_partial(joined, stack[depth], top, tile.bytes);
      top = joined;
    }
    stack[depth++] = top;
  }
  if (narrow != nullptr) narrow(out, stack[0], tile.bytes);
}

void fold_tiles(const Reduction& reduction, std::span<const Term> terms, std::byte* out, Encoding out_encoding,
                std::size_t partial_bytes) {
  alignas(64) std::array<std::byte, kScratchBytes> scratch;
  const std::size_t pitch = std::min(kMaxTileBytes, kScratchBytes >> std::bit_width(stack_depth(terms) - 1));
  const std::size_t tile_bytes = partial_bytes <= pitch ? pitch : pitch - pitch % reduction.partial_bytes;
  for (std::size_t offset = 0; offset < partial_bytes; offset += tile_bytes) {
    const Tile tile{offset, std::min(tile_bytes, partial_bytes - offset)};
    fold_tile(reduction, terms, out, out_encoding, tile, scratch.data(), pitch);
  }
}

/// Does what takes at most one kernel and no scratch. Returns false for the rest.
bool reencode(const Reduction& reduction, const Term& term, std::byte* out, Encoding out_encoding,
              std::size_t partial_bytes) {
  const auto widen = cast_for(reduction, term.encoding).widen;
  const auto narrow = cast_for(reduction, out_encoding).narrow;
  if (term.encoding == out_encoding || (widen == nullptr && narrow == nullptr)) {
    if (out != term.data) std::memcpy(out, term.data, stored_bytes(reduction, out_encoding, partial_bytes));
  } else if (narrow == nullptr) {
    widen(out, term.data, partial_bytes);
  } else if (widen == nullptr) {
    narrow(out, term.data, partial_bytes);
  } else {
    return false;
  }
  return true;
}

}  // namespace

void fold(const Reduction& reduction, std::span<const Term> terms, std::byte* out, Encoding out_encoding,
          std::size_t bytes) noexcept {
  if (bytes == 0) return;
  const bool widens = reduction.partial_bytes != reduction.element_bytes;
  const std::size_t partial_bytes = widens ? 2 * bytes : bytes;
  if (terms.size() == 2) {
    const auto is_exact = [&](Encoding encoding) {
      return encoding == Encoding::exact || (encoding == Encoding::partial && !widens);
    };
    if (is_exact(terms[0].encoding) && is_exact(terms[1].encoding) && is_exact(out_encoding)) {
      return reduction.combine(out, terms[0].data, terms[1].data, bytes);
    }
  }
  if (terms.size() == 1 && reencode(reduction, terms[0], out, out_encoding, partial_bytes)) return;
  fold_tiles(reduction, terms, out, out_encoding, partial_bytes);
}

}  // namespace tutti
