// Moves a thread's chunk between memory and registers, in the widest accesses that its address allows.
#pragma once

#include "kernels/scalar.hpp"

#ifdef __CUDACC__
#define TUTTI_UNROLL _Pragma("unroll")
#define TUTTI_OUT_OF_LINE __noinline__
#else
#define TUTTI_UNROLL
#define TUTTI_OUT_OF_LINE
#endif

namespace tutti::cuda {

template <class T, unsigned kCount>
struct Chunk {
  T at[kCount];
};

/// A chunk as it is stored. It stays in registers as long as every index into it is a constant.
template <unsigned kBytes>
struct Raw {
  static_assert(kBytes % 4 == 0);
  static constexpr unsigned kWidest = kBytes % 16 == 0 ? 16 : kBytes % 8 == 0 ? 8 : 4;

  TUTTI_HOST_DEVICE std::byte* at(unsigned offset) { return reinterpret_cast<std::byte*>(words) + offset; }

  std::uint32_t words[kBytes / 4];
};

template <unsigned kBytes>
struct alignas(kBytes) Access {
  std::conditional_t<kBytes == 2, std::uint16_t, std::uint32_t> parts[(kBytes + 3) / 4];
};

TUTTI_HOST_DEVICE inline bool is_aligned(const std::byte* address, unsigned bytes) {
  return (reinterpret_cast<std::uintptr_t>(address) & (bytes - 1)) == 0;
}

template <unsigned kBytes, unsigned kAccess>
TUTTI_HOST_DEVICE Raw<kBytes> load_aligned(const std::byte* from) {
  Raw<kBytes> raw;
  TUTTI_UNROLL
  for (unsigned offset = 0; offset < kBytes; offset += kAccess) {
    const Access<kAccess> access = *reinterpret_cast<const Access<kAccess>*>(from + offset);
    std::memcpy(raw.at(offset), &access, kAccess);
  }
  return raw;
}

template <unsigned kAccess, unsigned kBytes>
TUTTI_HOST_DEVICE void store_aligned(std::byte* to, Raw<kBytes> raw) {
  TUTTI_UNROLL
  for (unsigned offset = 0; offset < kBytes; offset += kAccess)
    *reinterpret_cast<Access<kAccess>*>(to + offset) = scalar::Element<Access<kAccess>>::load(raw.at(offset));
}

template <unsigned kBytes>
TUTTI_OUT_OF_LINE TUTTI_HOST_DEVICE Raw<kBytes> load_bytes(const std::byte* from, std::uint64_t available) {
  Raw<kBytes> raw = {};
  for (unsigned i = 0; i < available && i < kBytes; ++i) *raw.at(i) = from[i];
  return raw;
}

template <unsigned kBytes>
TUTTI_OUT_OF_LINE TUTTI_HOST_DEVICE void store_bytes(std::byte* to, Raw<kBytes> raw, std::uint64_t available) {
  for (unsigned i = 0; i < available && i < kBytes; ++i) to[i] = *raw.at(i);
}

/// Touches no more than the `available` bytes, and gives zeros for the rest.
template <unsigned kBytes>
TUTTI_HOST_DEVICE Raw<kBytes> load(const std::byte* from, std::uint64_t available) {
  constexpr unsigned kWidest = Raw<kBytes>::kWidest;
  if (available >= kBytes) {
    if (is_aligned(from, kWidest)) return load_aligned<kBytes, kWidest>(from);
    if (is_aligned(from, 4)) return load_aligned<kBytes, 4>(from);
    if (is_aligned(from, 2)) return load_aligned<kBytes, 2>(from);
  }
  return load_bytes<kBytes>(from, available);
}

template <unsigned kBytes>
TUTTI_HOST_DEVICE void store(std::byte* to, Raw<kBytes> raw, std::uint64_t available) {
  constexpr unsigned kWidest = Raw<kBytes>::kWidest;
  if (available >= kBytes) {
    if (is_aligned(to, kWidest)) return store_aligned<kWidest>(to, raw);
    if (is_aligned(to, 4)) return store_aligned<4>(to, raw);
    if (is_aligned(to, 2)) return store_aligned<2>(to, raw);
  }
  store_bytes(to, raw, available);
}

/// Of the codes of type T at `from`, `values` of which exist, decodes the first kCount.
template <class T, class Value, unsigned kCount, class Decode>
TUTTI_HOST_DEVICE Chunk<Value, kCount> read_codes(const std::byte* from, std::uint64_t values, Decode decode) {
  constexpr unsigned kBytes = scalar::Element<T>::kBytes;
  Raw<kCount* kBytes> raw = load<kCount * kBytes>(from, values * kBytes);
  Chunk<Value, kCount> chunk;
  TUTTI_UNROLL
  for (unsigned i = 0; i < kCount; ++i) chunk.at[i] = decode(raw.at(i * kBytes));
  return chunk;
}

template <class T, class Value, unsigned kCount, class Encode>
TUTTI_HOST_DEVICE void write_codes(std::byte* to, std::uint64_t values, const Chunk<Value, kCount>& chunk,
                                   Encode encode) {
  constexpr unsigned kBytes = scalar::Element<T>::kBytes;
  Raw<kCount * kBytes> raw;
  TUTTI_UNROLL
  for (unsigned i = 0; i < kCount; ++i) encode(raw.at(i * kBytes), chunk.at[i]);
  store(to, raw, values * kBytes);
}

}  // namespace tutti::cuda
