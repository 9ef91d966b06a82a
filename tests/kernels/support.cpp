#include "support.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <type_traits>

namespace tutti::test {
namespace {

constexpr std::size_t kGuardBytes = 128;
constexpr std::byte kGuard{0xa5};

template <class T>
void append(Bytes& bytes, T value, std::byte padding = {}) {
  const bool is_x87 = std::is_same_v<T, long double> && std::numeric_limits<long double>::digits == 64;
  bytes.resize(bytes.size() + sizeof(T), padding);
  std::memcpy(&bytes[bytes.size() - sizeof(T)], &value, is_x87 ? 10 : sizeof(T));
}

template <class T>
bool is_nan(T x) {
  return std::isnan(static_cast<long double>(x));
}

template <class T>
bool is_negative(T x) {
  return std::signbit(static_cast<long double>(x));
}

template <class T>
T tidy(T x) {
  if constexpr (!std::is_integral_v<T>) {
    if (is_nan(x)) return static_cast<T>(std::numeric_limits<double>::quiet_NaN());
  }
  return x;
}

template <class T>
T draw(Random& random) {
  const std::uint64_t kind = random() % 4;
  if (kind == 0) return static_cast<T>(static_cast<int>(random() % 5) - 2);
  if constexpr (std::is_integral_v<T>) {
    using Limits = std::numeric_limits<T>;
    const std::array<T, 3> extremes{Limits::min(), Limits::max(), static_cast<T>(1ULL << random() % (8 * sizeof(T)))};
    return kind == 1 ? extremes[random() % 3] : static_cast<T>(random());
  } else {
    using Limits = std::numeric_limits<std::conditional_t<sizeof(T) == 4, float, double>>;
    const std::array extremes{Limits::min(),       Limits::max(),           Limits::denorm_min(), Limits::infinity(),
                              Limits::quiet_NaN(), Limits::signaling_NaN(), Limits::min() * 0};
    if (kind == 1) return random() % 2 ? T{extremes[random() % 7]} : -T{extremes[random() % 7]};
    if (kind == 2 && sizeof(T) <= 8) return read<T>(random_bytes(random, sizeof(T)).data());
    return static_cast<T>(static_cast<std::int64_t>(random())) / static_cast<T>(3e18);
  }
}

template <class T>
T reference(Op op, T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    const auto x = static_cast<__uint128_t>(a);  // NOLINT(bugprone-signed-char-misuse): the sign is meant to extend.
    const auto y = static_cast<__uint128_t>(b);  // NOLINT(bugprone-signed-char-misuse)
    switch (op) {
      case Op::sum: return static_cast<T>(x + y);
      case Op::product: return static_cast<T>(x * y);
      case Op::logical_and: return a && b;
      case Op::logical_or: return a || b;
      case Op::logical_xor: return !a != !b;
      case Op::bit_and: return static_cast<T>(x & y);
      case Op::bit_or: return static_cast<T>(x | y);
      case Op::bit_xor: return static_cast<T>(x ^ y);
      default: break;
    }
  } else {
    if (op == Op::product) return tidy(a * b);
    if (op == Op::sum || is_nan(a) || is_nan(b)) return tidy(a + b);
  }
  const bool a_is_less = std::pair(a, !is_negative(a)) < std::pair(b, !is_negative(b));
  return a_is_less == (op == Op::min) ? a : b;
}

/// Each model draws an element, and combines two.
template <class T>
struct Number {
  static constexpr std::size_t kBytes = sizeof(T);
  static void draw_into(Bytes& out, Random& random) { append(out, draw<T>(random), kGuard); }
  static void combine(Bytes& out, Op op, const std::byte* a, const std::byte* b) {
    append(out, reference(op, read<T>(a), read<T>(b)));
  }
};

template <const SmallFloat& kFormat>
struct Half {
  static constexpr std::size_t kBytes = 2;
  static void draw_into(Bytes& out, Random& random) {
    append(out, static_cast<std::uint16_t>(random() % 4 ? kFormat.nearest_code(draw<float>(random)) : random()));
  }
  static void combine(Bytes& out, Op op, const std::byte* a, const std::byte* b) {
    const auto x = static_cast<float>(kFormat.value_of(read<std::uint16_t>(a)));
    const auto y = static_cast<float>(kFormat.value_of(read<std::uint16_t>(b)));
    append(out, static_cast<std::uint16_t>(kFormat.nearest_code(reference(op, x, y))));
  }
};

template <class First, class Second>
struct Pair {
  static constexpr std::size_t kBytes = sizeof(First) + sizeof(Second);
  static void draw_into(Bytes& out, Random& random) {
    Number<First>::draw_into(out, random);
    Number<Second>::draw_into(out, random);
  }
};

template <class T>
struct ComplexNumber : Pair<T, T> {
  static void combine(Bytes& out, Op op, const std::byte* a, const std::byte* b) {
    const T p = read<T>(a), q = read<T>(a + sizeof(T)), r = read<T>(b), s = read<T>(b + sizeof(T));
    append(out, tidy(op == Op::sum ? p + r : p * r - q * s));
    append(out, tidy(op == Op::sum ? q + s : p * s + q * r));
  }
};

template <class Value, class Location>
struct ValueAndLocation : Pair<Value, Location> {
  static void combine(Bytes& out, Op op, const std::byte* a, const std::byte* b) {
    const auto x = tidy(read<Value>(a)), y = tidy(read<Value>(b));
    const auto i = read<Location>(a + sizeof(Value)), j = read<Location>(b + sizeof(Value));
    const Value best = reference(op == Op::min_location ? Op::min : Op::max, x, y);
    const bool tie = x == y || (is_nan(x) && is_nan(y));
    const auto order = std::strong_order(i, j);
    const bool a_wins = tie ? std::is_lt(order) : is_nan(x) || x == best;
    append(out, tie && std::is_eq(order) ? best : a_wins ? x : y);
    append(out, a_wins ? i : j);
  }
};

struct Model {
  std::size_t bytes;
  void (*draw_into)(Bytes&, Random&);
  void (*combine)(Bytes&, Op, const std::byte*, const std::byte*);
};

template <class M>
constexpr Model kModel{M::kBytes, M::draw_into, M::combine};

Model model_of(Type type) {
  switch (type) {
    case Type::int8: return kModel<Number<std::int8_t>>;
    case Type::uint8: return kModel<Number<std::uint8_t>>;
    case Type::int16: return kModel<Number<std::int16_t>>;
    case Type::uint16: return kModel<Number<std::uint16_t>>;
    case Type::int32: return kModel<Number<std::int32_t>>;
    case Type::uint32: return kModel<Number<std::uint32_t>>;
    case Type::int64: return kModel<Number<std::int64_t>>;
    case Type::uint64: return kModel<Number<std::uint64_t>>;
    case Type::float16: return kModel<Half<kFloat16>>;
    case Type::bfloat16: return kModel<Half<kBfloat16>>;
    case Type::float32: return kModel<Number<float>>;
    case Type::float64: return kModel<Number<double>>;
    case Type::long_double: return kModel<Number<long double>>;
    case Type::complex64: return kModel<ComplexNumber<float>>;
    case Type::complex128: return kModel<ComplexNumber<double>>;
    case Type::complex_long_double: return kModel<ComplexNumber<long double>>;
#if TUTTI_HAS_FLOAT128
    case Type::float128: return kModel<Number<scalar::Float128>>;
    case Type::complex256: return kModel<ComplexNumber<scalar::Float128>>;
#endif
    case Type::int16_int32: return kModel<ValueAndLocation<std::int16_t, std::int32_t>>;
    case Type::int32_int32: return kModel<ValueAndLocation<std::int32_t, std::int32_t>>;
    case Type::int64_int32: return kModel<ValueAndLocation<std::int64_t, std::int32_t>>;
    case Type::float32_int32: return kModel<ValueAndLocation<float, std::int32_t>>;
    case Type::float64_int32: return kModel<ValueAndLocation<double, std::int32_t>>;
    case Type::long_double_int32: return kModel<ValueAndLocation<long double, std::int32_t>>;
    case Type::float32_float32: return kModel<ValueAndLocation<float, float>>;
    case Type::float64_float64: return kModel<ValueAndLocation<double, double>>;
    default: throw std::invalid_argument("no model of " + std::string(name_of(type)));
  }
}

}  // namespace

Fenced::Fenced(std::size_t capacity) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  mapped_bytes_ = ((capacity + 2 * kGuardBytes) / page + 2) * page;
  void* const mapping = mmap(nullptr, mapped_bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapping == MAP_FAILED) throw std::bad_alloc();
  mapping_ = static_cast<std::byte*>(mapping);
  fence_ = mapping_ + mapped_bytes_ - page;
  if (mprotect(fence_, page, PROT_NONE) != 0) throw std::bad_alloc();
}

Fenced::~Fenced() { munmap(mapping_, mapped_bytes_); }

std::byte* Fenced::place(std::span<const std::byte> contents, std::size_t slack) {
  placed_ = fence_ - slack - contents.size();
  std::fill(placed_ - kGuardBytes, fence_, kGuard);
  std::copy(contents.begin(), contents.end(), placed_);
  return placed_;
}

bool Fenced::holds(std::span<const std::byte> expected) const {
  const auto is_guard = [](std::byte byte) { return byte == kGuard; };
  return std::equal(expected.begin(), expected.end(), placed_) &&
         std::all_of(placed_ - kGuardBytes, placed_, is_guard) &&
         std::all_of(placed_ + expected.size(), fence_, is_guard);
}

Bytes random_bytes(Random& random, std::size_t count) {
  Bytes bytes(count);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>(random());
  return bytes;
}

std::vector<const Reduction*> reductions_in(const ReductionTable& table) {
  std::vector<const Reduction*> reductions;
  for (const auto& row : table.entries) {
    for (const Reduction& reduction : row) {
      if (reduction.combine != nullptr) reductions.push_back(&reduction);
    }
  }
  return reductions;
}

std::string describe(const ReductionTable& table, const Reduction& reduction) {
  std::string text(name_of(reduction.op));
  return text.append(" of ").append(name_of(reduction.type)).append(" with ").append(table.simd_level);
}

Bytes random_elements(Random& random, Type type, std::size_t count) {
  const Model model = model_of(type);
  Bytes out;
  for (std::size_t i = 0; i < count; ++i) model.draw_into(out, random);
  return out;
}

Bytes reference_combine(Type type, Op op, const Bytes& left, const Bytes& right) {
  const Model model = model_of(type);
  Bytes out;
  for (std::size_t at = 0; at < left.size(); at += model.bytes) model.combine(out, op, &left[at], &right[at]);
  return out;
}

double SmallFloat::value_of(std::uint32_t code) const {
  const int top = (1 << exponent_bits) - 1;
  const int exponent = static_cast<int>(code >> mantissa_bits) & top;
  const double fraction = std::ldexp(code & ((1U << mantissa_bits) - 1), -mantissa_bits);
  double magnitude = std::ldexp(exponent == 0 ? fraction : 1 + fraction, std::max(exponent, 1) - top / 2);
  if (exponent == top) magnitude = fraction == 0 ? HUGE_VAL : std::nan("");
  return code >> (exponent_bits + mantissa_bits) != 0 ? -magnitude : magnitude;
}

std::uint32_t SmallFloat::nearest_code(double value) const {
  const int top = (1 << exponent_bits) - 1;
  const std::uint32_t infinity = top << mantissa_bits;
  if (std::isnan(value)) return infinity | 1U << (mantissa_bits - 1);
  const int least = 1 - top / 2;
  const int exponent = std::clamp(std::ilogb(value), least, top);
  const double steps = std::nearbyint(std::ldexp(std::abs(value), mantissa_bits - exponent));
  const double code = std::min<double>(infinity, std::ldexp(exponent - least, mantissa_bits) + steps);
  return static_cast<std::uint32_t>(code) | (std::signbit(value) ? 1U << (exponent_bits + mantissa_bits) : 0);
}

}  // namespace tutti::test
