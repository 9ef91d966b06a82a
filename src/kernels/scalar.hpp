// The definition of every element type and operation. Vector and device kernels must give the same bits, so this
// header also compiles as CUDA. Build it with floating-point contraction off.
#pragma once

#include <cfloat>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <type_traits>

#ifdef __CUDACC__
#define TUTTI_HOST_DEVICE __host__ __device__
#else
#define TUTTI_HOST_DEVICE
#endif

namespace tutti::scalar {

template <class To, class From>
TUTTI_HOST_DEVICE To bit_cast(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  std::memcpy(&to, &from, sizeof to);
  return to;
}

/// The unsigned integer with the size of float or double.
template <class Real>
using Bits = std::conditional_t<sizeof(Real) == 4, std::uint32_t, std::uint64_t>;

template <class Real>
TUTTI_HOST_DEVICE bool is_nan(Real x) {
  return x != x;  // NOLINT(misc-redundant-expression): std::isnan does not take binary128.
}

template <class Real>
TUTTI_HOST_DEVICE bool has_sign(Real x) {
  if constexpr (sizeof(Real) <= 8) {
    return bit_cast<Bits<Real>>(x) >> (8 * sizeof(Real) - 1) != 0;
  } else {
    return __builtin_signbit(x) != 0;
  }
}

/// The only NaN that an operation returns: positive, quiet and without payload. Processors differ in which operand's
/// payload they keep and in the sign of a new NaN, and compilers swap operands.
template <class Real>
TUTTI_HOST_DEVICE Real canonical_nan() {
  if constexpr (sizeof(Real) == 4) {
    return bit_cast<float>(0x7fc00000U);
  } else {
    return static_cast<Real>(bit_cast<double>(0x7ff8000000000000ULL));
  }
}

template <class T>
TUTTI_HOST_DEVICE T canonical(T x) {
  if constexpr (std::is_integral_v<T>) {
    return x;
  } else {
    return is_nan(x) ? canonical_nan<T>() : x;
  }
}

/// A binary floating-point format narrower than float, with IEEE 754's subnormals, infinities and NaNs.
template <class CodeType, int kMantissaBits>
struct Minifloat {
  using Code = CodeType;
  static constexpr int kSignBit = 8 * sizeof(Code) - 1;
  static constexpr int kDroppedBits = 23 - kMantissaBits;
  static constexpr std::uint32_t kMagnitudeMask = (1U << kSignBit) - 1;
  static constexpr std::uint32_t kInfinity = kMagnitudeMask >> kMantissaBits << kMantissaBits;
  static constexpr std::uint32_t kNan = kInfinity | 1U << (kMantissaBits - 1);
  /// What to add to the exponent field to get float's.
  static constexpr std::uint32_t kRebias = 127 - (kInfinity >> (kMantissaBits + 1));

  /// Rounds to nearest, ties to even.
  TUTTI_HOST_DEVICE static Code narrow(float x) {
    if (is_nan(x)) return kNan;
    const auto bits = bit_cast<std::uint32_t>(x);
    const std::uint32_t magnitude = bits & 0x7fffffffU;
    const std::uint32_t exponent = magnitude >> 23;
    std::uint32_t unrounded = magnitude - (kRebias << 23);
    std::uint32_t dropped = kDroppedBits;
    if (kRebias != 0 && exponent <= kRebias) {
      unrounded = (magnitude & 0x7fffffU) | 0x800000U;
      dropped += kRebias + 1 - exponent;
      if (dropped > 25) dropped = 25;
    }
    const std::uint32_t rounded = (unrounded + (1U << (dropped - 1)) - 1 + (unrounded >> dropped & 1)) >> dropped;
    return static_cast<Code>((rounded < kInfinity ? rounded : kInfinity) | bits >> 31 << kSignBit);
  }

  /// Exact. A NaN keeps its payload; where the exponent widens it becomes quiet, as in hardware.
  TUTTI_HOST_DEVICE static float widen(Code code) {
    const std::uint32_t magnitude = code & kMagnitudeMask;
    std::uint32_t bits = (magnitude << kDroppedBits) + (kRebias << 23);
    if constexpr (kRebias != 0) {
      if (magnitude >= kInfinity) {
        bits |= magnitude == kInfinity ? 0x7f800000U : 0x7fc00000U;
      } else if (magnitude >> kMantissaBits == 0) {
        const auto quantum = bit_cast<float>((kRebias + 1 - kMantissaBits) << 23);
        bits = bit_cast<std::uint32_t>(static_cast<float>(magnitude) * quantum);
      }
    }
    return bit_cast<float>(bits | static_cast<std::uint32_t>(code) >> kSignBit << 31);
  }
};

using Float16 = Minifloat<std::uint16_t, 10>;
using Bfloat16 = Minifloat<std::uint16_t, 7>;

#if LDBL_MANT_DIG == 113
#define TUTTI_HAS_FLOAT128 1
using Float128 = long double;
#elif defined(__SIZEOF_FLOAT128__) && !defined(__CUDACC__)
#define TUTTI_HAS_FLOAT128 1
using Float128 = __float128;
#else
#define TUTTI_HAS_FLOAT128 0
#endif

template <class Real>
struct Complex {
  Real real;
  Real imaginary;
};

template <class Value, class Location>
struct Located {
  Value value;
  Location location;
};

/// How elements of type T lie in memory, at any alignment, and the type in which they are operated on.
template <class T>
struct Element {
  using Value = T;
  static constexpr std::size_t kBytes = sizeof(T);
  /// The x87 format is padded, and the padding must not carry whatever was on the stack.
  static constexpr std::size_t kUsedBytes = std::is_same_v<T, long double> && LDBL_MANT_DIG == 64 ? 10 : kBytes;

  TUTTI_HOST_DEVICE static T load(const std::byte* from) {
    T value;
    std::memcpy(&value, from, kBytes);
    return value;
  }
  TUTTI_HOST_DEVICE static void store(std::byte* to, T value) {
    std::memcpy(to, &value, kUsedBytes);
    if constexpr (kUsedBytes < kBytes) std::memset(to + kUsedBytes, 0, kBytes - kUsedBytes);
  }
};

/// A format with a `Code` type, and `narrow` and `widen` between that and float.
template <class Format>
struct Coded {
  using Code = typename Format::Code;
  using Value = float;
  static constexpr std::size_t kBytes = sizeof(Code);

  TUTTI_HOST_DEVICE static float load(const std::byte* from) { return Format::widen(Element<Code>::load(from)); }
  TUTTI_HOST_DEVICE static void store(std::byte* to, float value) { Element<Code>::store(to, Format::narrow(value)); }
};

template <class Code, int kMantissaBits>
struct Element<Minifloat<Code, kMantissaBits>> : Coded<Minifloat<Code, kMantissaBits>> {};

template <class Pair, class First, class Second>
struct PackedPair {
  using Value = Pair;
  static constexpr std::size_t kBytes = sizeof(First) + sizeof(Second);

  TUTTI_HOST_DEVICE static Pair load(const std::byte* from) {
    return {Element<First>::load(from), Element<Second>::load(from + sizeof(First))};
  }
  TUTTI_HOST_DEVICE static void store(std::byte* to, const Pair& pair) {
    const auto& [first, second] = pair;
    Element<First>::store(to, first);
    Element<Second>::store(to + sizeof(First), second);
  }
};

template <class Real>
struct Element<Complex<Real>> : PackedPair<Complex<Real>, Real, Real> {};

template <class Value, class Location>
struct Element<Located<Value, Location>> : PackedPair<Located<Value, Location>, Value, Location> {};

/// The type in which T's sums and products wrap. Narrow unsigned types would be promoted to int, and overflow it.
template <class T>
using Wrapping =
    std::conditional_t<std::is_integral_v<T>, std::conditional_t<sizeof(T) <= 4, std::uint32_t, std::uint64_t>, T>;

struct Sum {
  template <class T>
  TUTTI_HOST_DEVICE static T apply(T a, T b) {
    return canonical(static_cast<T>(static_cast<Wrapping<T>>(a) + static_cast<Wrapping<T>>(b)));
  }
};

struct Product {
  template <class T>
  TUTTI_HOST_DEVICE static T apply(T a, T b) {
    return canonical(static_cast<T>(static_cast<Wrapping<T>>(a) * static_cast<Wrapping<T>>(b)));
  }
  /// The schoolbook formula, as in Fortran: an infinite operand may give NaN.
  template <class Real>
  TUTTI_HOST_DEVICE static Complex<Real> apply(Complex<Real> a, Complex<Real> b) {
    return {canonical(a.real * b.real - a.imaginary * b.imaginary),
            canonical(a.real * b.imaginary + a.imaginary * b.real)};
  }
};

/// NaN if either operand is, and -0 is less than +0.
template <bool kLeast>
struct Extreme {
  template <class T>
  TUTTI_HOST_DEVICE static T apply(T a, T b) {
    if constexpr (!std::is_integral_v<T>) {
      if (is_nan(a) || is_nan(b)) return canonical_nan<T>();
      if (a == b) return has_sign(a) == kLeast ? a : b;
    }
    return (a < b) == kLeast ? a : b;
  }
};

using Min = Extreme<true>;
using Max = Extreme<false>;

/// A NaN beats every number. Between values that compare equal, or two NaNs, the lower location wins. Every tie is
/// broken, so the order of reduction does not matter.
template <bool kLeast>
struct ExtremeLocation {
  template <class Value, class Location>
  TUTTI_HOST_DEVICE static Located<Value, Location> apply(Located<Value, Location> a, Located<Value, Location> b) {
    a.value = canonical(a.value);
    b.value = canonical(b.value);
    if (is_nan(a.value) != is_nan(b.value)) return is_nan(a.value) ? a : b;
    if (a.value < b.value) return kLeast ? a : b;
    if (b.value < a.value) return kLeast ? b : a;
    if (rank_of(a.location) != rank_of(b.location)) return rank_of(a.location) < rank_of(b.location) ? a : b;
    return {Extreme<kLeast>::apply(a.value, b.value), a.location};
  }

 private:
  /// Fortran's locations are reals. This is IEEE 754's total order on them.
  template <class Location>
  TUTTI_HOST_DEVICE static auto rank_of(Location location) {
    if constexpr (std::is_integral_v<Location>) {
      return location;
    } else {
      const auto bits = bit_cast<Bits<Location>>(location);
      return has_sign(location) ? ~bits : bits | ~(~Bits<Location>{0} >> 1);
    }
  }
};

using MinLocation = ExtremeLocation<true>;
using MaxLocation = ExtremeLocation<false>;

struct BitAnd {
  template <class T>
  TUTTI_HOST_DEVICE static T apply(T a, T b) {
    return static_cast<T>(a & b);
  }
};

struct BitOr {
  template <class T>
  TUTTI_HOST_DEVICE static T apply(T a, T b) {
    return static_cast<T>(a | b);
  }
};

struct BitXor {
  template <class T>
  TUTTI_HOST_DEVICE static T apply(T a, T b) {
    return static_cast<T>(a ^ b);
  }
};

/// Takes any value but 0 as true, and gives 0 or 1.
template <class BitOperation>
struct Logical {
  template <class T>
  TUTTI_HOST_DEVICE static T apply(T a, T b) {
    return BitOperation::apply(static_cast<T>(a != 0), static_cast<T>(b != 0));
  }
};

/// out = left op right for one element of type T.
template <class Operation, class T>
TUTTI_HOST_DEVICE void combine(std::byte* out, const std::byte* left, const std::byte* right) {
  Element<T>::store(out, Operation::apply(Element<T>::load(left), Element<T>::load(right)));
}

}  // namespace tutti::scalar
