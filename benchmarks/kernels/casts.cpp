// Times each cast kernel beside memcpy, out of cache, and beside ZFP at the same bits per value.
//
//     bench_casts [instruction set]
//
// Speeds count the bytes of the user's type once, also for the sum that adds such values to encoded ones in place.
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <zfp.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <random>
#include <span>

#include "kernels/table.hpp"
#include "timing.hpp"

namespace tutti::bench {
namespace {

/// Several times the cache that one core can use.
constexpr std::size_t kBytes = 256 << 20;
/// ZFP is not bound by memory, so a sample gives its speed.
constexpr std::size_t kSampleBytes = 4 << 20;
/// About what the engine casts in one call.
constexpr std::size_t kSegmentBytes = 64 << 10;
constexpr std::array kFormats{Encoding::fp32, Encoding::bf16, Encoding::fp16, Encoding::fp8, Encoding::int8};

double gigabytes_per_second(std::size_t bytes, double seconds) { return static_cast<double>(bytes) / seconds * 1e-9; }

/// ZFP's fixed-rate mode on a one-dimensional array, which is all that a collective knows of its data.
class Zfp {
 public:
  Zfp(zfp_type type, std::size_t count, double bits_per_value, std::byte* encoded, std::size_t capacity)
      : field_(zfp_field_1d(nullptr, type, count), zfp_field_free),
        bits_(stream_open(encoded, capacity), stream_close),
        stream_(zfp_stream_open(bits_.get()), zfp_stream_close) {
    zfp_stream_set_rate(stream_.get(), bits_per_value, type, 1, zfp_false);
  }

  void encode(std::byte* values) { zfp_compress(rewound(values), field_.get()); }
  void decode(std::byte* values) { zfp_decompress(rewound(values), field_.get()); }

 private:
  zfp_stream* rewound(std::byte* values) {
    zfp_field_set_pointer(field_.get(), values);
    zfp_stream_rewind(stream_.get());
    return stream_.get();
  }

  std::unique_ptr<zfp_field, decltype(&zfp_field_free)> field_;
  std::unique_ptr<bitstream, decltype(&stream_close)> bits_;
  std::unique_ptr<zfp_stream, decltype(&zfp_stream_close)> stream_;
};

template <class Real>
class CastBenchmark {
 public:
  explicit CastBenchmark(const ReductionTable& table) : sum_(*table.find(kType, Op::sum)) {}

  void run() {
    fill(true);
    fmt::print("\n{} beside memcpy, GB/s (share of memcpy's)\n", name_of(kType));
    fmt::print("{:8}{:>10}{:>8}{:>15}{:>15}{:>15}\n", "format", "call", "memcpy", "narrow", "widen", "add in place");
    for (const std::size_t call_bytes : {kBytes, kSegmentBytes}) {
      for (const Encoding format : kFormats) {
        if (compresses(kType, format)) beside_memcpy(format, call_bytes);
      }
    }
    for (const bool smooth : {true, false}) {
      fill(smooth);
      fmt::print("\n{} beside ZFP, {} data; errors are RMS over RMS\n", name_of(kType),
                 smooth ? "smooth" : "gradient-like");
      fmt::print("{:8}{:>6}{:>16}{:>16}{:>9}{:>9}{:>10}{:>11}\n", "format", "bits", "ZFP encode GB/s",
                 "ZFP decode GB/s", "narrow", "widen", "error", "ZFP error");
      for (const Encoding format : kFormats) {
        if (compresses(kType, format)) beside_zfp(format);
      }
    }
  }

 private:
  static constexpr Type kType = sizeof(Real) == 4 ? Type::float32 : Type::float64;

  static std::span<Real> sample_of(const Buffer& buffer) {
    return {reinterpret_cast<Real*>(buffer.data()), kSampleBytes / sizeof(Real)};
  }

  /// Smooth data is a sum of waves. Gradient-like data is heavy-tailed noise whose size changes from layer to layer.
  void fill(bool smooth) {
    std::mt19937_64 random(1);
    std::normal_distribution<double> normal;
    double layer = 1;
    std::size_t i = 0;
    for (Real& value : sample_of(values_)) {
      if (i % 16384 == 0) layer = 1e-3 * std::exp(normal(random));
      const auto x = static_cast<double>(i++);
      value = static_cast<Real>(smooth ? std::sin(x / 300) + 0.3 * std::sin(x / 41)
                                       : layer * normal(random) * std::exp(normal(random) / 2));
    }
    for (std::size_t at = kSampleBytes; at < kBytes; at += kSampleBytes) {
      std::memcpy(values_.data() + at, values_.data(), kSampleBytes);
    }
  }

  /// Folds the whole of each term, `call_bytes` at a time.
  void sweep(std::vector<Term> terms, std::byte* out, Encoding out_encoding, std::size_t call_bytes) const {
    for (std::size_t at = 0; at < kBytes; at += call_bytes) {
      fold(sum_, terms, out + encoded_bytes(kType, out_encoding, at), out_encoding, call_bytes);
      for (Term& term : terms) term.data += encoded_bytes(kType, term.encoding, call_bytes);
    }
  }

  void narrow(Encoding format, std::size_t call_bytes) const {
    sweep({{values_.data(), Encoding::exact, 0}}, encoded_.data(), format, call_bytes);
  }
  void widen(Encoding format, std::size_t call_bytes) const {
    sweep({{encoded_.data(), format, 0}}, decoded_.data(), Encoding::exact, call_bytes);
  }

  void beside_memcpy(Encoding format, std::size_t call_bytes) const {
    const auto copy = [&] {
      for (std::size_t at = 0; at < kBytes; at += call_bytes) {
        std::memcpy(decoded_.data() + at, values_.data() + at, call_bytes);
      }
    };
    const auto add = [&] {
      sweep({{values_.data(), Encoding::exact, 0}, {encoded_.data(), format, 1}}, encoded_.data(), format, call_bytes);
    };
    const auto seconds =
        median_seconds(5, {copy, [&] { narrow(format, call_bytes); }, [&] { widen(format, call_bytes); }, add});
    fmt::print("{:8}{:6} KiB{:8.1f}", name_of(format), call_bytes >> 10, gigabytes_per_second(kBytes, seconds[0]));
    for (const double time : std::span(seconds).subspan(1)) {
      fmt::print("{:8.1f} ({:3.0f}%)", gigabytes_per_second(kBytes, time), 100 * seconds[0] / time);
    }
    fmt::print("\n");
  }

  [[nodiscard]] double error() const {
    const std::span<Real> sent = sample_of(values_), arrived = sample_of(decoded_);
    double noise = 0, signal = 0;
    for (std::size_t i = 0; i < sent.size(); ++i) {
      noise += std::pow(static_cast<double>(sent[i]) - arrived[i], 2);
      signal += std::pow(sent[i], 2);
    }
    return std::sqrt(noise / signal);
  }

  void beside_zfp(Encoding format) const {
    const double bits = 8.0 * static_cast<double>(encoded_bytes(kType, format, block_bytes(kType))) / kBlockValues;
    Zfp zfp(sizeof(Real) == 4 ? zfp_type_float : zfp_type_double, kSampleBytes / sizeof(Real), bits, encoded_.data(),
            kBytes / 2);
    const auto theirs = median_seconds(3, {[&] { zfp.encode(values_.data()); }, [&] { zfp.decode(decoded_.data()); }});
    const double their_error = error();
    const auto ours = median_seconds(3, {[&] { narrow(format, kBytes); }, [&] { widen(format, kBytes); }});
    constexpr double kSamples = static_cast<double>(kBytes) / kSampleBytes;
    fmt::print("{:8}{:6.2f}{:16.2f}{:16.2f}{:8.0f}x{:8.0f}x{:10.1e}{:11.1e}\n", name_of(format), bits,
               gigabytes_per_second(kSampleBytes, theirs[0]), gigabytes_per_second(kSampleBytes, theirs[1]),
               kSamples * theirs[0] / ours[0], kSamples * theirs[1] / ours[1], error(), their_error);
  }

  const Reduction& sum_;
  Buffer values_{kBytes};
  Buffer encoded_{kBytes};
  Buffer decoded_{kBytes};
};

}  // namespace
}  // namespace tutti::bench

int main(int argc, char** argv) try {
  using namespace tutti;
  const std::string_view level = argc > 1 ? argv[1] : simd_level();
  std::vector<std::string_view> levels;
  for (const ReductionTable* table : runnable_tables()) {
    levels.push_back(table->simd_level);
    if (table->simd_level != level) continue;
    fmt::print("Instruction set: {}\n", level);
    bench::CastBenchmark<float>(*table).run();
    bench::CastBenchmark<double>(*table).run();
    return 0;
  }
  fmt::print(stderr, "bench_casts: this processor has no instruction set '{}': choose from {}\n", level,
             fmt::join(levels, ", "));
  return 2;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench_casts: %s\n", error.what());
  return 1;
}
