// Buffers, data and independent arithmetic for the kernel tests.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "kernels/table.hpp"

namespace tutti::test {

using Bytes = std::vector<std::byte>;
using Random = std::mt19937_64;

template <class T>
T read(const std::byte* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <class T>
Bytes bytes_of(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

template <class T>
std::vector<T> values_of(const Bytes& bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = read<T>(&bytes[i * sizeof(T)]);
  return values;
}

/// Memory that ends at an inaccessible page, so that reading or writing too far is fatal without a sanitizer too.
class Fenced {
 public:
  explicit Fenced(std::size_t capacity);
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced();

  /// Copies `contents` so that they end `slack` bytes before the fence, with guard bytes on both sides.
  std::byte* place(std::span<const std::byte> contents, std::size_t slack = 0);
  /// Whether the placed bytes are now `expected`, and the guards are unchanged.
  [[nodiscard]] bool holds(std::span<const std::byte> expected) const;

 private:
  std::size_t mapped_bytes_;
  std::byte* mapping_;
  std::byte* fence_;
  std::byte* placed_ = nullptr;
};

Bytes random_bytes(Random& random, std::size_t count);

/// Every reduction that a table defines.
std::vector<const Reduction*> reductions_in(const ReductionTable& table);
std::string describe(const ReductionTable& table, const Reduction& reduction);

/// Elements with many ties, extremes, zeros of both signs, subnormals, infinities and NaNs, and dirty padding.
Bytes random_elements(Random& random, Type type, std::size_t count);
/// left op right, without scalar.hpp.
Bytes reference_combine(Type type, Op op, const Bytes& left, const Bytes& right);

/// A small IEEE-like format, worked out with the maths library.
struct SmallFloat {
  int exponent_bits;
  int mantissa_bits;

  [[nodiscard]] double value_of(std::uint32_t code) const;
  [[nodiscard]] std::uint32_t nearest_code(double value) const;
};

constexpr SmallFloat kFloat16{5, 10};
constexpr SmallFloat kBfloat16{8, 7};

}  // namespace tutti::test
