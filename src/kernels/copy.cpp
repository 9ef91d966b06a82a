#include "kernels/copy.hpp"

#include "kernels/reduce.hpp"
#include "kernels/simd_targets.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/copy.cpp"
#include <hwy/foreach_target.h>
// After foreach_target.h, which compiles the rest of this file once for each instruction set.
#include <hwy/cache_control.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace tutti::HWY_NAMESPACE {
namespace hn = hwy::HWY_NAMESPACE;

/// Copies whole cache lines.
void copy_lines(std::byte* to, const std::byte* from, std::size_t bytes, Store store) noexcept {
  constexpr std::size_t kLine = 64, kAhead = 2048;
  const hn::CappedTag<std::uint8_t, kLine> tag;
  auto* out = reinterpret_cast<std::uint8_t*>(to);
  const auto* in = reinterpret_cast<const std::uint8_t*>(from);
  if (store == Store::streamed) {
    for (std::size_t at = 0; at < bytes; at += hn::Lanes(tag)) hn::Stream(hn::LoadU(tag, in + at), tag, out + at);
    return hwy::FlushStream();
  }
  for (std::size_t line = 0; line < bytes; line += kLine) {
    if (line + kAhead < bytes) __builtin_prefetch(out + line + kAhead, 1);
    for (std::size_t at = 0; at < kLine; at += hn::Lanes(tag))
      hn::Store(hn::LoadU(tag, in + line + at), tag, out + line + at);
  }
}

}  // namespace tutti::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tutti {
namespace {

auto best_copy_lines() {
#if HWY_TARGETS & HWY_AVX3
  if (simd_level() == "AVX-512") return N_AVX3::copy_lines;
#endif
#if HWY_TARGETS & HWY_AVX2
  if (simd_level() == "AVX2") return N_AVX2::copy_lines;
#endif
  return HWY_STATIC_DISPATCH(copy_lines);
}

}  // namespace

void copy_for_others(std::byte* to, const std::byte* from, std::size_t bytes, Store store) noexcept {
  static const auto copy_lines = best_copy_lines();
  const std::size_t whole = store == Store::plain ? 0 : bytes / 64 * 64;
  if (whole > 0) copy_lines(to, from, whole, store);
  copy_bytes(to + whole, from + whole, bytes - whole);
}

}  // namespace tutti
#endif
