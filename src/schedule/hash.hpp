#pragma once

#include <cstdint>

namespace tutti {

/// Folds a word into a hash. For a fixed hash, different words give different results, and the other way round.
constexpr std::uint64_t mix(std::uint64_t hash, std::uint64_t word) {
  hash = (hash ^ hash >> 32) * 0x9e3779b97f4a7c15 + word;
  return (hash ^ hash >> 29) * 0xd6e8feb86659fd93;
}

}  // namespace tutti
