// Loads and stores of vectors of elements: the vector form of scalar::Element.

// Highway includes this once for each instruction set.
#if defined(TUTTI_KERNELS_SIMD_LANES) == defined(HWY_TARGET_TOGGLE)
#ifdef TUTTI_KERNELS_SIMD_LANES
#undef TUTTI_KERNELS_SIMD_LANES
#else
#define TUTTI_KERNELS_SIMD_LANES
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

#include "kernels/scalar.hpp"

HWY_BEFORE_NAMESPACE();
namespace tutti::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Where Highway would only emulate vectors, the scalar definitions run instead.
constexpr bool kHasVectors = HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128 && HWY_HAVE_FLOAT64;

/// Memory is accessed as bytes, because a pointer to a lane would promise alignment.
template <class D>
HWY_INLINE hn::Vec<D> load_bytes(D d, const std::byte* from) {
  return hn::BitCast(d, hn::LoadU(hn::Repartition<std::uint8_t, D>(), reinterpret_cast<const std::uint8_t*>(from)));
}

template <class D>
HWY_INLINE void store_bytes(D /*d*/, std::byte* to, hn::Vec<D> v) {
  const hn::Repartition<std::uint8_t, D> bytes;
  hn::StoreU(hn::BitCast(bytes, v), bytes, reinterpret_cast<std::uint8_t*>(to));
}

template <class D>
HWY_INLINE hn::Vec<D> canonical(D d, hn::Vec<D> v) {
  if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
    return hn::IfThenElse(hn::Eq(v, v), v, hn::Set(d, scalar::canonical_nan<hn::TFromD<D>>()));
  } else {
    return v;
  }
}

/// `store` takes only canonical NaNs.
template <class T>
struct Elements {
  using Lane = T;
  static constexpr std::size_t kLaneBytes = sizeof(T);

  template <class D>
  static HWY_INLINE hn::Vec<D> load(D d, const std::byte* from) {
    return load_bytes(d, from);
  }
  template <class D>
  static HWY_INLINE void store(D d, std::byte* to, hn::Vec<D> v) {
    store_bytes(d, to, v);
  }
};

template <class Real>
struct Elements<scalar::Complex<Real>> : Elements<Real> {};

template <>
struct Elements<scalar::Float16> {
  using Lane = float;
  static constexpr std::size_t kLaneBytes = 2;

  template <class D>
  static HWY_INLINE hn::Vec<D> load(D d, const std::byte* from) {
    return hn::PromoteTo(d, load_bytes(hn::Rebind<hwy::float16_t, D>(), from));
  }
  template <class D>
  static HWY_INLINE void store(D /*d*/, std::byte* to, hn::Vec<D> v) {
    const hn::Rebind<hwy::float16_t, D> halves;
    store_bytes(halves, to, hn::DemoteTo(halves, v));
  }
};

/// Drops the low bits of each lane, rounding to nearest even.
template <int kBits, class D>
HWY_INLINE hn::Vec<D> round_off(D d, hn::Vec<D> v) {
  const auto odd = hn::And(hn::ShiftRight<kBits>(v), hn::Set(d, 1));
  return hn::ShiftRight<kBits>(hn::Add(hn::Add(v, hn::Set(d, (1 << (kBits - 1)) - 1)), odd));
}

/// Highway's own conversion truncates in some versions.
template <>
struct Elements<scalar::Bfloat16> {
  using Lane = float;
  static constexpr std::size_t kLaneBytes = 2;

  template <class D>
  static HWY_INLINE hn::Vec<D> load(D d, const std::byte* from) {
    const auto codes = load_bytes(hn::Rebind<std::uint16_t, D>(), from);
    return hn::BitCast(d, hn::ShiftLeft<16>(hn::PromoteTo(hn::RebindToUnsigned<D>(), codes)));
  }
  template <class D>
  static HWY_INLINE void store(D /*d*/, std::byte* to, hn::Vec<D> v) {
    // With a signed shift every result fits in 16 bits, so the saturating pack changes nothing.
    const hn::RebindToSigned<D> words;
    const hn::Rebind<std::int16_t, D> codes;
    store_bytes(codes, to, hn::DemoteTo(codes, round_off<16>(words, hn::BitCast(words, v))));
  }
};

}  // namespace tutti::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
