// The kernels' arguments. One launch does a batch of independent jobs, each in its own row of the grid.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/encoding.hpp"
#include "tutti/types.hpp"

namespace tutti::cuda {

enum class Kernel : std::uint8_t { copy, fold_float, fold_double, fold_integers, fold_located };
/// As kernels.cu exports them.
constexpr const char* kKernelNames[] = {"tutti_copy", "tutti_fold_float", "tutti_fold_double", "tutti_fold_integers",
                                        "tutti_fold_located"};

constexpr unsigned kThreads = 256;  ///< In each thread block.

struct CopyJob {
  std::byte* to;
  const std::byte* from;
  std::uint64_t bytes;
};

struct CopyBatch {
  static constexpr unsigned kJobs = 64;
  static constexpr unsigned kChunkBytes = 16, kChunksPerThread = 4;

  CopyJob jobs[kJobs];
};

/// An Encoding, resolved for one type.
enum class Stored : std::uint8_t { plain, float32, float16, bfloat16, scaled_fp16, scaled_fp8, scaled_int8 };

constexpr Stored stored_as(Type type, Encoding encoding) {
  if (encoding != Encoding::partial && type == Type::float16) return Stored::float16;
  if (encoding != Encoding::partial && type == Type::bfloat16) return Stored::bfloat16;
  if (!compresses(type, encoding)) return Stored::plain;
  switch (encoding) {
    case Encoding::fp32: return Stored::float32;
    case Encoding::bf16: return Stored::bfloat16;
    case Encoding::fp16: return Stored::scaled_fp16;
    case Encoding::fp8: return Stored::scaled_fp8;
    default: return Stored::scaled_int8;
  }
}

/// How a type is folded. A *value* is an element, or one part of a complex one. Each thread takes a *chunk* of them.
struct Chunking {
  Kernel kernel = Kernel::copy;
  unsigned value_bytes = 0;  ///< Zero if no kernel has the type.
  unsigned chunk_values = 0;
};

constexpr Chunking chunking_of(Type type) {
  switch (type) {
    case Type::int8:
    case Type::uint8: return {Kernel::fold_integers, 1, 16};
    case Type::int16:
    case Type::uint16: return {Kernel::fold_integers, 2, 8};
    case Type::int32:
    case Type::uint32: return {Kernel::fold_integers, 4, 8};
    case Type::int64:
    case Type::uint64: return {Kernel::fold_integers, 8, 4};
    case Type::float16:
    case Type::bfloat16: return {Kernel::fold_float, 2, 8};
    case Type::float32:
    case Type::complex64: return {Kernel::fold_float, 4, 8};
    case Type::float64:
    case Type::complex128: return {Kernel::fold_double, 8, 4};
    case Type::int16_int32: return {Kernel::fold_located, 6, 2};
    case Type::int32_int32:
    case Type::float32_int32:
    case Type::float32_float32: return {Kernel::fold_located, 8, 2};
    case Type::int64_int32:
    case Type::float64_int32: return {Kernel::fold_located, 12, 2};
    case Type::float64_float64: return {Kernel::fold_located, 16, 2};
    default: return {};
  }
}

/// See Term in kernels/reduce.hpp.
struct FoldTerm {
  const std::byte* data;
  Stored stored;
  std::uint8_t joins;
};

struct FoldJob {
  std::byte* out;
  std::uint64_t values;
  Stored stored;
  Type type;
  Op op;
  std::uint8_t first_term, terms;
};

struct FoldBatch {
  static constexpr unsigned kJobs = 16, kTerms = 64;
  /// The deepest stack of terms.
  static constexpr unsigned kDepth = 16;

  FoldJob jobs[kJobs];
  FoldTerm terms[kTerms];
};

}  // namespace tutti::cuda
