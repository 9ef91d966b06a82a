#pragma once

#include <bit>
#include <cstdint>

#include "transport/node_memory.hpp"

namespace tutti {

/// Names a slot anywhere on the node, and says what its reader does with it afterwards. Never zero as a word.
struct Lease {
  std::uint32_t unit : 12;
  std::uint32_t home : 13;       ///< The local index of the rank whose slot it is.
  std::uint32_t size_class : 3;  ///< It has 2^size_class units.
  std::uint32_t sole : 1;        ///< It has one reader.
  std::uint32_t roams : 1;       ///< That reader may keep it, and write its own next message there.
  std::uint32_t timed : 1;
  std::uint32_t valid : 1;

  [[nodiscard]] std::uint32_t word() const { return std::bit_cast<std::uint32_t>(*this); }
  static Lease from(std::uint32_t word) { return std::bit_cast<Lease>(word); }
  [[nodiscard]] std::size_t bytes() const { return Slots::kUnitBytes << size_class; }

  static unsigned class_for(std::size_t bytes) {
    return static_cast<unsigned>(std::bit_width((bytes - 1) / Slots::kUnitBytes));
  }
};
static_assert(Slots::kUnits <= 1 << 12);

}  // namespace tutti
