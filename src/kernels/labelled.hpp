// Segments that name their own format. Whoever receives data that is only moved may not know its type.
#pragma once

#include <cstddef>

#include "kernels/encoding.hpp"

namespace tutti {

/// Stands in front of the values.
struct Label {
  Encoding format;
  Type type;

  /// `wanted`, if that makes the type smaller, and otherwise exact.
  static Label choose(Type type, Encoding wanted) {
    return {compresses(type, wanted) ? wanted : Encoding::exact, type};
  }
  static Label of(const std::byte* segment) {
    return {static_cast<Encoding>(segment[0]), static_cast<Type>(segment[1])};
  }

  /// The length of a segment that stands for `bytes` of exact elements.
  [[nodiscard]] std::size_t stored_bytes(std::size_t bytes) const {
    return kLabelBytes + encoded_bytes(type, format, bytes);
  }
};

void write_labelled(std::byte* segment, Label label, const std::byte* exact, std::size_t bytes) noexcept;
void read_labelled(std::byte* exact, const std::byte* segment, std::size_t bytes) noexcept;

}  // namespace tutti
