// What one thread of each kernel does. All arithmetic is that of scalar.hpp and wire.hpp, so results have the CPU's
// bits. This compiles as plain C++ too, which lets the tests run it without a GPU.
#pragma once

#include "cuda/chunks.hpp"
#include "cuda/jobs.hpp"
#include "kernels/wire.hpp"

namespace tutti::cuda {

struct Position {
  unsigned job;
  std::uint64_t block;
  unsigned thread;
};

TUTTI_HOST_DEVICE inline void copy_thread(const CopyBatch& batch, Position position) {
  constexpr unsigned kBytes = CopyBatch::kChunkBytes, kChunks = CopyBatch::kChunksPerThread;
  const CopyJob& job = batch.jobs[position.job];
  // The chunks start where the target is aligned.
  const std::uint64_t head = -reinterpret_cast<std::uintptr_t>(job.to) % kBytes;
  if (position.block == 0 && position.thread < head && position.thread < job.bytes)
    job.to[position.thread] = job.from[position.thread];
  const std::uint64_t first = head + (position.block * kChunks * kThreads + position.thread) * kBytes;
  // All loads are in flight before the first store.
  Raw<kBytes> raw[kChunks] = {};
  TUTTI_UNROLL
  for (std::uint64_t i = 0; i < kChunks; ++i)
    if (const std::uint64_t at = first + i * kThreads * kBytes; at < job.bytes)
      raw[i] = load<kBytes>(job.from + at, job.bytes - at);
  TUTTI_UNROLL
  for (std::uint64_t i = 0; i < kChunks; ++i)
    if (const std::uint64_t at = first + i * kThreads * kBytes; at < job.bytes)
      store(job.to + at, raw[i], job.bytes - at);
}

/// The top of the stack is in registers, so a fold of two terms never touches the rest.
template <class Values, class Read, class Join>
TUTTI_HOST_DEVICE Values fold_terms(const FoldBatch& batch, const FoldJob& job, Read read, Join join) {
  Values stack[FoldBatch::kDepth];
  Values top = {};
  unsigned depth = 0;
  for (unsigned i = 0; i < job.terms; ++i) {
    const FoldTerm& term = batch.terms[job.first_term + i];
    Values next = read(term);
    if (term.joins == 0 && i > 0) stack[depth++] = top;
    for (unsigned joined = 0; joined < term.joins; ++joined) {
      if (joined > 0) top = stack[--depth];
      next = join(top, next);
    }
    top = next;
  }
  return top;
}

/// Takes the values as type `As`.
template <class Operation, class As, class T, unsigned kCount>
TUTTI_HOST_DEVICE Chunk<T, kCount> apply(Chunk<T, kCount> left, const Chunk<T, kCount>& right) {
  TUTTI_UNROLL
  for (unsigned i = 0; i < kCount; ++i)
    left.at[i] = static_cast<T>(Operation::apply(static_cast<As>(left.at[i]), static_cast<As>(right.at[i])));
  return left;
}

/// The values of a job that one thread takes.
struct Share {
  std::uint64_t first;
  std::uint64_t left;  ///< From `first` to the end of the job.

  TUTTI_HOST_DEVICE Share(const FoldJob& job, Position position, unsigned count)
      : first((position.block * kThreads + position.thread) * count),
        left(first < job.values ? job.values - first : 0) {}
};

template <class T, unsigned kCount>
TUTTI_HOST_DEVICE Chunk<T, kCount> read_plain(const std::byte* data, Share share) {
  return read_codes<T, T, kCount>(data + share.first * scalar::Element<T>::kBytes, share.left,
                                  [](const std::byte* code) { return scalar::Element<T>::load(code); });
}

template <class T, unsigned kCount>
TUTTI_HOST_DEVICE void write_plain(std::byte* data, Share share, const Chunk<T, kCount>& chunk) {
  write_codes<T>(data + share.first * scalar::Element<T>::kBytes, share.left, chunk,
                 [](std::byte* code, T value) { scalar::Element<T>::store(code, value); });
}

/// For a type that has only one encoding.
template <class T, Type type, class Join>
TUTTI_HOST_DEVICE void fold_plain(const FoldBatch& batch, Position position, Join join) {
  constexpr unsigned kCount = chunking_of(type).chunk_values;
  static_assert(chunking_of(type).value_bytes == scalar::Element<T>::kBytes);
  const FoldJob& job = batch.jobs[position.job];
  const Share share(job, position, kCount);
  if (share.left == 0) return;
  const auto read = [&](const FoldTerm& term) { return read_plain<T, kCount>(term.data, share); };
  write_plain(job.out, share, fold_terms<Chunk<T, kCount>>(batch, job, read, join));
}

/// `type` is the unsigned one of the job's width.
template <class T, Type type>
TUTTI_HOST_DEVICE void fold_integer(const FoldBatch& batch, Position position) {
  using namespace scalar;
  using Signed = std::make_signed_t<T>;
  using Values = Chunk<T, chunking_of(type).chunk_values>;
  const FoldJob& job = batch.jobs[position.job];
  fold_plain<T, type>(batch, position, [&](const Values& a, const Values& b) {
    switch (job.op) {
      case Op::sum: return apply<Sum, T>(a, b);
      case Op::product: return apply<Product, T>(a, b);
      case Op::min: return job.type == type ? apply<Min, T>(a, b) : apply<Min, Signed>(a, b);
      case Op::max: return job.type == type ? apply<Max, T>(a, b) : apply<Max, Signed>(a, b);
      case Op::logical_and: return apply<Logical<BitAnd>, T>(a, b);
      case Op::logical_or: return apply<Logical<BitOr>, T>(a, b);
      case Op::logical_xor: return apply<Logical<BitXor>, T>(a, b);
      case Op::bit_and: return apply<BitAnd, T>(a, b);
      case Op::bit_or: return apply<BitOr, T>(a, b);
      default: return apply<BitXor, T>(a, b);
    }
  });
}

TUTTI_HOST_DEVICE inline void fold_integers_thread(const FoldBatch& batch, Position position) {
  switch (chunking_of(batch.jobs[position.job].type).value_bytes) {
    case 1: return fold_integer<std::uint8_t, Type::uint8>(batch, position);
    case 2: return fold_integer<std::uint16_t, Type::uint16>(batch, position);
    case 4: return fold_integer<std::uint32_t, Type::uint32>(batch, position);
    default: return fold_integer<std::uint64_t, Type::uint64>(batch, position);
  }
}

template <class Value, class Location, Type type>
TUTTI_HOST_DEVICE void fold_located(const FoldBatch& batch, Position position) {
  using T = scalar::Located<Value, Location>;
  using Values = Chunk<T, chunking_of(type).chunk_values>;
  const bool least = batch.jobs[position.job].op == Op::min_location;
  fold_plain<T, type>(batch, position, [&](const Values& a, const Values& b) {
    return least ? apply<scalar::MinLocation, T>(a, b) : apply<scalar::MaxLocation, T>(a, b);
  });
}

TUTTI_HOST_DEVICE inline void fold_located_thread(const FoldBatch& batch, Position position) {
  using std::int32_t;
  switch (batch.jobs[position.job].type) {
    case Type::int16_int32: return fold_located<std::int16_t, int32_t, Type::int16_int32>(batch, position);
    case Type::int32_int32: return fold_located<int32_t, int32_t, Type::int32_int32>(batch, position);
    case Type::int64_int32: return fold_located<std::int64_t, int32_t, Type::int64_int32>(batch, position);
    case Type::float32_int32: return fold_located<float, int32_t, Type::float32_int32>(batch, position);
    case Type::float64_int32: return fold_located<double, int32_t, Type::float64_int32>(batch, position);
    case Type::float32_float32: return fold_located<float, float, Type::float32_float32>(batch, position);
    default: return fold_located<double, double, Type::float64_float64>(batch, position);
  }
}

/// The largest magnitudes in a block of a scaled format, as Scale::covering takes them.
struct Peaks {
  std::uint32_t finite = 0, any = 0;

  TUTTI_HOST_DEVICE void raise(Peaks other) {
    finite = other.finite > finite ? other.finite : finite;
    any = other.any > any ? other.any : any;
  }
};

/// Widens, reduces and narrows in one pass.
template <class Real>
struct RealFold {
  static constexpr bool kDouble = sizeof(Real) == 8;
  static constexpr unsigned kCount = chunking_of(kDouble ? Type::float64 : Type::float32).chunk_values;
  /// How many neighbouring threads hold one block of a scaled format.
  static constexpr unsigned kBlockThreads = kBlockValues / kCount;
  using Values = Chunk<Real, kCount>;

  /// `across` returns the highest peaks of the threads of a block. A whole warp calls it or none of it does.
  template <class Across>
  TUTTI_HOST_DEVICE static void thread(const FoldBatch& batch, Position position, Across across) {
    const FoldJob& job = batch.jobs[position.job];
    const Share share(job, position, kCount);
    Values total = {};
    if (share.left > 0)
      total = fold_terms<Values>(
          batch, job, [&](const FoldTerm& term) { return read(term, share); },
          [&](const Values& a, const Values& b) { return join(job, a, b); });
    const Peaks peaks = job.stored >= Stored::scaled_fp16 ? across(peaks_of(total)) : Peaks{};
    if (share.left > 0) write(job, share, total, peaks);
  }

 private:
  TUTTI_HOST_DEVICE static Values join(const FoldJob& job, Values a, const Values& b) {
    if (job.op == Op::sum) return apply<scalar::Sum, Real>(a, b);
    if (job.op == Op::min) return apply<scalar::Min, Real>(a, b);
    if (job.op == Op::max) return apply<scalar::Max, Real>(a, b);
    if (job.type != Type::complex64 && job.type != Type::complex128) return apply<scalar::Product, Real>(a, b);
    TUTTI_UNROLL
    for (unsigned i = 0; i < kCount; i += 2) {
      using Complex = scalar::Complex<Real>;
      const Complex product = scalar::Product::apply(Complex{a.at[i], a.at[i + 1]}, Complex{b.at[i], b.at[i + 1]});
      a.at[i] = product.real;
      a.at[i + 1] = product.imaginary;
    }
    return a;
  }

  /// Values past the end of the job are zeros, which raise no peak.
  TUTTI_HOST_DEVICE static Peaks peaks_of(const Values& values) {
    using Scale = scalar::Scale<scalar::Float16, Real>;
    Peaks peaks;
    TUTTI_UNROLL
    for (unsigned i = 0; i < kCount; ++i) {
      const std::uint32_t magnitude = Scale::magnitude(values.at[i]);
      peaks.raise({Scale::is_finite(magnitude) ? magnitude : 0, magnitude});
    }
    return peaks;
  }

  template <class Format>
  TUTTI_HOST_DEVICE static std::uint64_t scale_offset(Share share) {
    return share.first / kBlockValues * (kScaleBytes + kBlockValues * scalar::Element<Format>::kBytes);
  }
  template <class Format>
  TUTTI_HOST_DEVICE static std::uint64_t code_offset(Share share) {
    return scale_offset<Format>(share) + kScaleBytes + share.first % kBlockValues * scalar::Element<Format>::kBytes;
  }

  template <class Format>
  TUTTI_HOST_DEVICE static Values read_unscaled(const std::byte* data, Share share) {
    return read_codes<Format, Real, kCount>(data + share.first * scalar::Element<Format>::kBytes, share.left,
                                            [](const std::byte* code) { return scalar::decode<Format, Real>(code); });
  }
  template <class Format>
  TUTTI_HOST_DEVICE static Values read_scaled(const std::byte* data, Share share) {
    const auto scale = scalar::Scale<Format, Real>::load(data + scale_offset<Format>(share));
    return read_codes<Format, Real, kCount>(data + code_offset<Format>(share), share.left,
                                            [&](const std::byte* code) { return scale.decode(code); });
  }
  TUTTI_HOST_DEVICE static Values read(const FoldTerm& term, Share share) {
    if (term.stored == Stored::plain) return read_plain<Real, kCount>(term.data, share);
    if (term.stored == Stored::bfloat16) return read_unscaled<scalar::Bfloat16>(term.data, share);
    if (term.stored == Stored::scaled_fp16) return read_scaled<scalar::Float16>(term.data, share);
    if (term.stored == Stored::scaled_fp8) return read_scaled<scalar::Float8>(term.data, share);
    if (term.stored == Stored::scaled_int8) return read_scaled<scalar::Int8>(term.data, share);
    return read_unscaled<Other>(term.data, share);
  }

  template <class Format>
  TUTTI_HOST_DEVICE static void write_unscaled(std::byte* data, Share share, const Values& values) {
    write_codes<Format>(data + share.first * scalar::Element<Format>::kBytes, share.left, values,
                        [](std::byte* code, Real value) { scalar::encode<Format>(code, value); });
  }
  template <class Format>
  TUTTI_HOST_DEVICE static void write_scaled(std::byte* data, Share share, const Values& values, Peaks peaks) {
    const auto scale = scalar::Scale<Format, Real>::covering(peaks.finite, peaks.any);
    if (share.first % kBlockValues == 0) scale.store(data + scale_offset<Format>(share));
    write_codes<Format>(data + code_offset<Format>(share), share.left, values,
                        [&](std::byte* code, Real value) { scale.encode(code, value); });
  }
  TUTTI_HOST_DEVICE static void write(const FoldJob& job, Share share, const Values& values, Peaks peaks) {
    if (job.stored == Stored::plain) return write_plain(job.out, share, values);
    if (job.stored == Stored::bfloat16) return write_unscaled<scalar::Bfloat16>(job.out, share, values);
    if (job.stored == Stored::scaled_fp16) return write_scaled<scalar::Float16>(job.out, share, values, peaks);
    if (job.stored == Stored::scaled_fp8) return write_scaled<scalar::Float8>(job.out, share, values, peaks);
    if (job.stored == Stored::scaled_int8) return write_scaled<scalar::Int8>(job.out, share, values, peaks);
    write_unscaled<Other>(job.out, share, values);
  }

  /// Only doubles are stored as float32, and only the values of the other kernel as float16.
  using Other = std::conditional_t<kDouble, float, scalar::Float16>;
};

}  // namespace tutti::cuda
