// The `combine` kernels for each instruction set, and the choice among the sets.
#include <algorithm>
#include <array>
#include <type_traits>

#include "kernels/simd_targets.hpp"
#include "kernels/table.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_combine.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tutti::HWY_NAMESPACE {
namespace {

template <class D, class V>
HWY_INLINE V apply(scalar::Sum /*op*/, D d, V a, V b) {
  return canonical(d, hn::Add(a, b));
}

template <class D, class V>
HWY_INLINE V apply(scalar::Product /*op*/, D d, V a, V b) {
  if constexpr (sizeof(hn::TFromD<D>) == 1) {
    // x86 cannot multiply bytes.
    const hn::Repartition<std::uint16_t, D> pairs;
    const auto x = hn::BitCast(pairs, a);
    const auto y = hn::BitCast(pairs, b);
    const auto low = hn::Set(pairs, 0xff);
    return hn::BitCast(d, hn::Or(hn::And(hn::Mul(x, y), low), hn::Mul(hn::ShiftRight<8>(x), hn::AndNot(low, y))));
  } else {
    return canonical(d, hn::Mul(a, b));
  }
}

template <class D, class V>
HWY_INLINE V complex_product(D d, V a, V b) {
  const V by_real = hn::Mul(hn::DupEven(a), b);
  const V by_imaginary = hn::Mul(DupOdd(a), hn::Reverse2(d, b));  // Unqualified, as the scalar target lacks it.
  return canonical(d, hn::Add(by_real, hn::OddEven(by_imaginary, hn::Neg(by_imaginary))));
}

template <bool kLeast, class D, class V>
HWY_INLINE V apply(scalar::Extreme<kLeast> /*op*/, D d, V a, V b) {
  if constexpr (hwy::IsFloat<hn::TFromD<D>>()) {
    const hn::RebindToSigned<D> words;
    const auto negative = hn::RebindMask(d, hn::Lt(hn::BitCast(words, a), hn::Zero(words)));
    const auto a_is_less = hn::Or(hn::Lt(a, b), hn::And(hn::Eq(a, b), negative));
    const V chosen = kLeast ? hn::IfThenElse(a_is_less, a, b) : hn::IfThenElse(a_is_less, b, a);
    return hn::IfThenElse(hn::And(hn::Eq(a, a), hn::Eq(b, b)), chosen,
                          hn::Set(d, scalar::canonical_nan<hn::TFromD<D>>()));
  } else {
    return kLeast ? hn::Min(a, b) : hn::Max(a, b);
  }
}

template <class D, class V>
HWY_INLINE V apply(scalar::BitAnd /*op*/, D /*d*/, V a, V b) {
  return hn::And(a, b);
}

template <class D, class V>
HWY_INLINE V apply(scalar::BitOr /*op*/, D /*d*/, V a, V b) {
  return hn::Or(a, b);
}

template <class D, class V>
HWY_INLINE V apply(scalar::BitXor /*op*/, D /*d*/, V a, V b) {
  return hn::Xor(a, b);
}

template <class BitOperation, class D, class V>
HWY_INLINE V apply(scalar::Logical<BitOperation> /*op*/, D d, V a, V b) {
  const V one = hn::Set(d, 1);
  return apply(BitOperation{}, d, hn::Min(a, one), hn::Min(b, one));
}

template <class T, class Lane = typename Elements<T>::Lane>
constexpr bool kFitsVectors = std::is_integral_v<Lane> || std::is_same_v<Lane, float> || std::is_same_v<Lane, double>;

/// Combines vectors of `d` from `done` while a whole one is left, and returns where it stopped.
template <class Operation, class T, class D>
HWY_INLINE std::size_t combine_vectors(D d, std::byte* out, const std::byte* left, const std::byte* right,
                                       std::size_t done, std::size_t bytes) {
  constexpr std::size_t kStep = hn::MaxLanes(D()) * Elements<T>::kLaneBytes;
  for (; done + kStep <= bytes; done += kStep) {
    const auto a = Elements<T>::load(d, left + done);
    const auto b = Elements<T>::load(d, right + done);
    if constexpr (std::is_same_v<T, scalar::Complex<hn::TFromD<D>>>) {
      Elements<T>::store(d, out + done, complex_product(d, a, b));
    } else {
      Elements<T>::store(d, out + done, apply(Operation{}, d, a, b));
    }
  }
  return done;
}

template <class Operation, class T>
struct Kernel {
  /// The tail goes by words, not under a mask: masked accesses are slow on AMD, and a load that follows a masked store
  /// cannot take its data from the store buffer.
  static void combine(std::byte* out, const std::byte* left, const std::byte* right, std::size_t bytes) noexcept {
    constexpr std::size_t kElementBytes = scalar::Element<T>::kBytes;
    std::size_t done = 0;
    if constexpr (kHasVectors && kFitsVectors<T>) {
      using Lane = typename Elements<T>::Lane;
      constexpr std::size_t kWordBytes = std::max<std::size_t>(8, kElementBytes);
      const hn::CappedTag<Lane, kWordBytes / Elements<T>::kLaneBytes> word;
      done = combine_vectors<Operation, T>(hn::ScalableTag<Lane>(), out, left, right, done, bytes);
      done = combine_vectors<Operation, T>(word, out, left, right, done, bytes);
      if constexpr (kWordBytes == kElementBytes) return;
    }
    for (; done < bytes; done += kElementBytes) scalar::combine<Operation, T>(out + done, left + done, right + done);
  }
};

constexpr std::string_view kSimdLevel = !kHasVectors             ? "scalar"
                                        : HWY_TARGET == HWY_AVX3 ? "AVX-512"
                                        : HWY_TARGET == HWY_AVX2 ? "AVX2"
                                                                 : "NEON";

}  // namespace

extern const CastTable cast_table;
constexpr ReductionTable reduction_table = TableBuilder<Kernel>::build(kSimdLevel, cast_table);

}  // namespace tutti::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tutti {
namespace {

struct Runnable {
  std::array<const ReductionTable*, 3> tables{};
  std::size_t count = 0;
};

/// Highway's dispatcher is in its shared library, which spends milliseconds timing a clock whenever it is loaded. A
/// preload is loaded by every process of a job, so ask the compiler's run time instead.
Runnable find_runnable() {
  Runnable runnable;
#if HWY_TARGETS & ~HWY_STATIC_TARGET
  __builtin_cpu_init();
  // F16C, which some compilers cannot ask about, is older than AVX2 on every processor.
  const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                    __builtin_cpu_supports("bmi2");
#endif
#if HWY_TARGETS & ~HWY_STATIC_TARGET & HWY_AVX3
  if (avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512cd")) {
    runnable.tables[runnable.count++] = &N_AVX3::reduction_table;
  }
#endif
#if HWY_TARGETS & ~HWY_STATIC_TARGET & HWY_AVX2
  if (avx2) runnable.tables[runnable.count++] = &N_AVX2::reduction_table;
#endif
  runnable.tables[runnable.count++] = &HWY_STATIC_DISPATCH(reduction_table);
  return runnable;
}

}  // namespace

std::span<const ReductionTable* const> runnable_tables() noexcept {
  static const Runnable runnable = find_runnable();
  return {runnable.tables.data(), runnable.count};
}

}  // namespace tutti
#endif
