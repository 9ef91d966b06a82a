// The caller's memory, as the regions of a schedule name it.
#pragma once

#include <vector>

#include "kernels/copy.hpp"
#include "kernels/strided.hpp"
#include "schedule/schedule.hpp"

namespace tutti {

/// One block of a buffer.
struct View {
  std::byte* address = nullptr;
  const Strided* layout = nullptr;  ///< Null if the bytes are adjacent.

  [[gnu::always_inline]] void read(std::byte* to, std::uint64_t offset, std::size_t bytes) const {
    if (layout != nullptr) [[unlikely]]
      return layout->pack(to, address, offset, bytes);
    copy_bytes(to, address + offset, bytes);
  }
  [[gnu::always_inline]] void write(const std::byte* from, std::uint64_t offset, std::size_t bytes) const {
    if (layout != nullptr) [[unlikely]]
      return layout->unpack(address, from, offset, bytes);
    copy_bytes(address + offset, from, bytes);
  }
};

/// A buffer's blocks: evenly spaced from the first, unless there is a table.
struct Blocks {
  View first;
  std::int64_t stride = 0;
  const View* table = nullptr;

  View operator[](int block) const {
    // By integers, because MPI_BOTTOM is null.
    if (table != nullptr) return table[block];
    return {reinterpret_cast<std::byte*>(reinterpret_cast<std::intptr_t>(first.address) + block * stride),
            first.layout};
  }
};

/// By step, what its rounding to a wire format has left out so far. Empty before the first run.
using Residuals = std::vector<std::vector<std::byte>>;

struct Buffers {
  Blocks input;
  Blocks output;
  /// By block, what the data that this rank starts with is made of. Only a call that labels its data needs it.
  const Type* types = nullptr;
  /// For error feedback: a reduction's steps add these to what they round, and keep there what they lose.
  Residuals* residuals = nullptr;

  [[nodiscard]] const Blocks& source(bool in_place) const { return in_place ? output : input; }
  View operator[](const Region& region) const {
    return (region.storage == Storage::input ? input : output)[region.block];
  }
};

}  // namespace tutti
