// The kernels that convert between an encoding and the partial type.
#pragma once

#include <array>
#include <cstddef>

#include "kernels/encoding.hpp"

namespace tutti {

/// Both are null where the encoding is the partial type itself.
struct Cast {
  void (*widen)(std::byte* partial, const std::byte* encoded, std::size_t partial_bytes) noexcept;
  void (*narrow)(std::byte* encoded, const std::byte* partial, std::size_t partial_bytes) noexcept;
};

/// One type's casts.
struct Casts {
  std::array<Cast, kEncodingCount> by_encoding;

  constexpr Cast& operator[](Encoding encoding) { return by_encoding[static_cast<std::size_t>(encoding)]; }
  constexpr Cast operator[](Encoding encoding) const { return by_encoding[static_cast<std::size_t>(encoding)]; }
};

/// One instruction set's casts.
struct CastTable {
  Casts float16;
  Casts bfloat16;
  Casts float32;
  Casts float64;
};

}  // namespace tutti
