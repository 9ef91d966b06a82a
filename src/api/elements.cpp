#include "tutti/elements.hpp"

#include "kernels/reduce.hpp"

namespace tutti {
namespace {

void convert(Type format, const void* from, Encoding from_encoding, void* to, Encoding to_encoding) {
  const Term term = {static_cast<const std::byte*>(from), from_encoding, 0};
  fold(*find_reduction(format, Op::sum), {&term, 1}, static_cast<std::byte*>(to), to_encoding, sizeof(std::uint16_t));
}

}  // namespace

template <Type format>
Half<format>::Half(float value) {
  convert(format, &value, Encoding::partial, &bits, Encoding::exact);
}

template <Type format>
Half<format>::operator float() const {
  float value = 0;
  convert(format, &bits, Encoding::exact, &value, Encoding::partial);
  return value;
}

template struct Half<Type::float16>;
template struct Half<Type::bfloat16>;

}  // namespace tutti
