// The forms in which a run of elements is stored or sent, with their sizes and errors.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "tutti/types.hpp"

namespace tutti {

/// How a run of elements is stored. Those after `partial` are the lossy wire formats, widest first, which wire.hpp
/// defines. They round to nearest even, and carry NaN and infinity without harm to the values around them.
enum class Encoding : std::uint8_t {
  exact,     ///< In the user's type.
  partial,   ///< In the type that accumulates: float32 for float16 and bfloat16, otherwise the same as `exact`.
  fp32,      ///< float32.
  bf16,      ///< bfloat16.
  fp16,      ///< float16, times a scale for each block.
  fp8,       ///< 4 bits of exponent and 3 of mantissa, times a scale for each block.
  int8,      ///< An integer from -126 to 126, times a scale for each block.
  labelled,  ///< Exact or in a wire format, as each segment's label says; see labelled.hpp.
};

constexpr std::size_t kLabelBytes = 8;
/// Those that `fold` takes, which are all but `labelled`.
constexpr std::size_t kEncodingCount = static_cast<std::size_t>(Encoding::int8) + 1;

/// A block is this many real values, counted from the start of the run; a complex element is two. The last block may
/// be shorter. A scaled block is stored as its scale, then its values.
constexpr std::size_t kBlockValues = 64;
constexpr std::size_t kScaleBytes = 2;

/// The bytes of one real value of a type that has wire formats, or else 0.
constexpr std::size_t wire_value_bytes(Type type) {
  if (type == Type::float32 || type == Type::complex64) return 4;
  return type == Type::float64 || type == Type::complex128 ? 8 : 0;
}

/// The exact bytes of a whole block. A run that is cut at multiples of this has the same encoding, piece by piece.
constexpr std::size_t block_bytes(Type type) { return kBlockValues * wire_value_bytes(type); }

/// Whether `encoding` is a wire format that makes `type` smaller. Other pairs of a wire format and a type mean `exact`.
constexpr bool compresses(Type type, Encoding encoding) {
  return encoding >= Encoding::fp32 && wire_value_bytes(type) > (encoding == Encoding::fp32 ? 4 : 0);
}

/// The bytes that stand for `bytes` of exact elements.
constexpr std::size_t encoded_bytes(Type type, Encoding encoding, std::size_t bytes) {
  if (encoding == Encoding::partial && (type == Type::float16 || type == Type::bfloat16)) return 2 * bytes;
  if (!compresses(type, encoding)) return bytes;
  const std::size_t values = wire_value_bytes(type) == 4 ? bytes / 4 : bytes / 8;
  const std::size_t code_bytes = encoding == Encoding::fp32 ? 4 : encoding <= Encoding::fp16 ? 2 : 1;
  const std::size_t scales = encoding >= Encoding::fp16 ? (values + kBlockValues - 1) / kBlockValues : 0;
  return values * code_bytes + scales * kScaleBytes;
}

/// The most that encoding changes a finite value, as a fraction of the largest finite magnitude in its block.
///
/// A block whose largest magnitude is under 1e-35 counts as having that one; for float64 in a scaled format the floor
/// is 1e-305. The scaled formats never overflow. fp32 and bf16 have float32's range: a magnitude above 3.39e38 may
/// arrive as infinity.
constexpr double error_bound(Encoding encoding) {
  switch (encoding) {
    case Encoding::fp32: return 0x1p-24;
    case Encoding::bf16: return 0x1p-8;
    case Encoding::fp16: return 0x1p-11;
    case Encoding::fp8: return 0x1p-4;
    // Half of one of 126 steps, and the step is rounded up by at most a sixteenth.
    case Encoding::int8: return 1.0 / 237;
    default: return 0;
  }
}

std::string_view name_of(Encoding encoding) noexcept;

}  // namespace tutti
