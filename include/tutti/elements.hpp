// The C++ types that Tutti reduces.
#pragma once

#include <complex>
#include <cstdint>
#include <type_traits>

#include "tutti/types.hpp"

namespace tutti {

/// The bits of a 16-bit float. Conversion from float rounds to nearest even.
template <Type format>
struct TUTTI_API Half {
  std::uint16_t bits = 0;

  Half() = default;
  explicit Half(float value);
  explicit operator float() const;
};
using Float16 = Half<Type::float16>;
using Bfloat16 = Half<Type::bfloat16>;

/// The element of Op::min_location and Op::max_location. Of equal values, the lower location wins.
template <class T>
struct [[gnu::packed]] Located {
  T value;
  std::int32_t location;
};

namespace detail {

template <class T>
constexpr auto type_of() {
  using enum Type;
  if constexpr (std::is_integral_v<T> && sizeof(T) <= 8) {
    constexpr Type kSigned[] = {int8, int16, int32, int32, int64},
                   kUnsigned[] = {uint8, uint16, uint32, uint32, uint64};
    return (std::is_signed_v<T> ? kSigned : kUnsigned)[sizeof(T) / 2];
  }
#define TUTTI_ELEMENT(Element, type) else if constexpr (std::is_same_v<T, Element>) return type;
  TUTTI_ELEMENT(Float16, float16)
  TUTTI_ELEMENT(Bfloat16, bfloat16)
  TUTTI_ELEMENT(float, float32)
  TUTTI_ELEMENT(double, float64)
  TUTTI_ELEMENT(long double, long_double)
  TUTTI_ELEMENT(std::complex<float>, complex64)
  TUTTI_ELEMENT(std::complex<double>, complex128)
  TUTTI_ELEMENT(std::complex<long double>, complex_long_double)
  TUTTI_ELEMENT(Located<std::int16_t>, int16_int32)
  TUTTI_ELEMENT(Located<std::int32_t>, int32_int32)
  TUTTI_ELEMENT(Located<std::int64_t>, int64_int32)
  TUTTI_ELEMENT(Located<float>, float32_int32)
  TUTTI_ELEMENT(Located<double>, float64_int32)
#undef TUTTI_ELEMENT
}

}  // namespace detail

template <class T>
concept Reducible = std::is_same_v<decltype(detail::type_of<T>()), Type>;

}  // namespace tutti
