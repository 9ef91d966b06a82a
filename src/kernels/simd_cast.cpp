// The cast kernels for each instruction set.
#include "kernels/casts.hpp"
#include "kernels/scalar.hpp"
#include "kernels/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/simd_cast.cpp"
#include <hwy/foreach_target.h>

#include "kernels/simd_lanes.hpp"

HWY_BEFORE_NAMESPACE();
namespace tutti::HWY_NAMESPACE {
namespace {

template <class Format>
void widen(std::byte* partial, const std::byte* encoded, std::size_t partial_bytes) noexcept {
  const std::size_t count = partial_bytes / sizeof(float);
  std::size_t i = 0;
  if constexpr (kHasVectors) {
    const hn::ScalableTag<typename Elements<Format>::Lane> d;
    for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
      store_bytes(d, partial + 4 * i, Elements<Format>::load(d, encoded + 2 * i));
    }
  }
  for (; i < count; ++i) scalar::Element<float>::store(partial + 4 * i, scalar::Element<Format>::load(encoded + 2 * i));
}

template <class Format>
void narrow(std::byte* encoded, const std::byte* partial, std::size_t partial_bytes) noexcept {
  const std::size_t count = partial_bytes / sizeof(float);
  std::size_t i = 0;
  if constexpr (kHasVectors) {
    const hn::ScalableTag<typename Elements<Format>::Lane> d;
    for (; i + hn::Lanes(d) <= count; i += hn::Lanes(d)) {
      Elements<Format>::store(d, encoded + 2 * i, canonical(d, load_bytes(d, partial + 4 * i)));
    }
  }
  for (; i < count; ++i) scalar::Element<Format>::store(encoded + 2 * i, scalar::Element<float>::load(partial + 4 * i));
}

}  // namespace

extern const CastTable cast_table;
constinit const CastTable cast_table = {
    .float16 = {{Cast{widen<scalar::Float16>, narrow<scalar::Float16>}}},
    .bfloat16 = {{Cast{widen<scalar::Bfloat16>, narrow<scalar::Bfloat16>}}},
};

}  // namespace tutti::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
