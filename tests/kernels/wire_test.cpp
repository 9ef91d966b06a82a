#include "kernels/wire.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "kernels/reduce.hpp"
#include "support.hpp"

namespace tutti::test {
namespace {

constexpr SmallFloat kFloat8{4, 3};

struct RoundTrip {
  Bytes encoded;
  Bytes decoded;
};

template <class Format, class Real>
RoundTrip by_definition(const Bytes& values, bool is_scaled) {
  constexpr std::size_t kCodeBytes = scalar::Element<Format>::kBytes;
  RoundTrip result{{}, Bytes(values.size())};
  for (std::size_t at = 0, count = 0; at < values.size(); at += count * sizeof(Real)) {
    count = is_scaled ? std::min(kBlockValues, (values.size() - at) / sizeof(Real)) : 1;
    const std::size_t start = result.encoded.size();
    result.encoded.resize(start + count * kCodeBytes + (is_scaled ? kScaleBytes : 0));
    if (is_scaled) {
      scalar::encode_block<Format, Real>(&result.encoded[start], &values[at], count);
      scalar::decode_block<Format, Real>(&result.decoded[at], &result.encoded[start], count);
    } else {
      scalar::encode<Format>(&result.encoded[start], read<Real>(&values[at]));
      scalar::Element<Real>::store(&result.decoded[at], scalar::decode<Format, Real>(&result.encoded[start]));
    }
  }
  return result;
}

template <class Real>
RoundTrip by_definition(const Bytes& values, Encoding format) {
  switch (format) {
    case Encoding::fp32: return by_definition<float, Real>(values, false);
    case Encoding::bf16: return by_definition<scalar::Bfloat16, Real>(values, false);
    case Encoding::fp16: return by_definition<scalar::Float16, Real>(values, true);
    case Encoding::fp8: return by_definition<scalar::Float8, Real>(values, true);
    default: return by_definition<scalar::Int8, Real>(values, true);
  }
}

template <class Real>
class Wire : public testing::Test {
 protected:
  using Limits = std::numeric_limits<Real>;
  using Values = std::vector<Real>;
  static constexpr Type kType = sizeof(Real) == 4 ? Type::float32 : Type::float64;
  static constexpr Type kComplexType = sizeof(Real) == 4 ? Type::complex64 : Type::complex128;

  static std::vector<Encoding> formats() {
    std::vector all{Encoding::fp32, Encoding::bf16, Encoding::fp16, Encoding::fp8, Encoding::int8};
    std::erase_if(all, [](Encoding format) { return !compresses(kType, format); });
    return all;
  }

  /// Both buffers end at a fence, or close to one.
  Bytes recoded(const Bytes& data, Encoding from, Encoding to, std::size_t count,
                const ReductionTable* table = runnable_tables().front()) {
    Bytes out(encoded_bytes(kType, to, count * sizeof(Real)));
    const Term term{source_.place(data, random_() % 2), from, 0};
    std::byte* const placed = target_.place(out, random_() % 2 * (random_() % 64));
    fold(*table->find(kType, Op::sum), {&term, 1}, placed, to, count * sizeof(Real));
    std::copy_n(placed, out.size(), out.begin());
    EXPECT_TRUE(target_.holds(out));
    return out;
  }

  Values round_trip(const Values& values, Encoding format, const ReductionTable* table = runnable_tables().front()) {
    const Bytes encoded = recoded(bytes_of(values), Encoding::exact, format, values.size(), table);
    return values_of<Real>(recoded(encoded, format, Encoding::exact, values.size(), table));
  }

  /// Each block has its own size anywhere in the type's range, and its own spread. Some hold special values.
  Values random_values(std::size_t count) {
    const std::array specials{Limits::infinity(), Limits::quiet_NaN(), Limits::signaling_NaN(), Limits::max()};
    const std::array ends{Limits::max_exponent, Limits::max_exponent - 1, Limits::min_exponent + 5, -125, 128};
    Values values(count);
    for (std::size_t start = 0; start < count; start += kBlockValues) {
      const int anywhere = Limits::max_exponent - static_cast<int>(random_() % (2 * Limits::max_exponent + 30));
      const int top = std::array{anywhere, anywhere % 100, ends[random_() % ends.size()]}[random_() % 3];
      const unsigned spread = 1U << random_() % 7;
      const int digits = random_() % 2 ? Limits::digits : 1 + static_cast<int>(random_() % 13);
      const bool has_specials = random_() % 4 == 0;
      for (std::size_t i = start; i < std::min(count, start + kBlockValues); ++i) {
        const int exponent = top - digits - static_cast<int>(random_() % spread);
        values[i] = std::ldexp(static_cast<Real>(random_() >> (64 - digits)), exponent);
        if (has_specials && random_() % 16 == 0) values[i] = specials[random_() % specials.size()];
        if (random_() % 2) values[i] = -values[i];
      }
    }
    return values;
  }

  Random random_{1};
  Fenced source_{1 << 20};
  Fenced target_{1 << 20};
};

using Reals = testing::Types<float, double>;
TYPED_TEST_SUITE(Wire, Reals, );

TYPED_TEST(Wire, HoldsTheErrorBound) {
  for (const Encoding format : this->formats()) {
    SCOPED_TRACE(name_of(format));
    const bool is_scaled = format >= Encoding::fp16;
    const auto sent = this->random_values(2000 * kBlockValues);
    const auto arrived = this->round_trip(sent, format);
    double worst = 0;
    for (std::size_t start = 0; start < sent.size(); start += kBlockValues) {
      double largest = is_scaled && sizeof(TypeParam) == 8 ? 1e-305 : 1e-35;
      for (const double x : std::span(sent).subspan(start, kBlockValues)) {
        if (std::isfinite(x)) largest = std::max(largest, std::abs(x));
      }
      for (std::size_t i = start; i < start + kBlockValues; ++i) {
        const double x = sent[i], y = arrived[i];
        ASSERT_EQ(std::isnan(x), std::isnan(y)) << x << " became " << y;
        if (std::isinf(x) || (std::isinf(y) && !is_scaled && std::abs(x) > 3.39e38)) {
          ASSERT_EQ(y, x * HUGE_VAL);
        } else if (!std::isnan(x)) {
          worst = std::max(worst, std::abs(x - y) / largest);
        }
      }
    }
    EXPECT_LE(worst, error_bound(format));
    EXPECT_GE(worst, 0.75 * error_bound(format)) << "the bound is looser than it need be";
  }
}

TYPED_TEST(Wire, VectorKernelsMatchTheDefinitionAtEveryLength) {
  for (const Encoding format : this->formats()) {
    for (std::size_t length = 0; length <= 3 * kBlockValues; ++length) {
      const std::size_t count = length < 3 * kBlockValues ? length : 1000 * kBlockValues;
      const Bytes values = bytes_of(this->random_values(count));
      const auto [encoded, decoded] = by_definition<TypeParam>(values, format);
      for (const ReductionTable* table : runnable_tables()) {
        SCOPED_TRACE(testing::Message() << count << " of " << name_of(format) << " with " << table->simd_level);
        ASSERT_TRUE(this->recoded(values, Encoding::exact, format, count, table) == encoded);
        ASSERT_TRUE(this->recoded(encoded, format, Encoding::exact, count, table) == decoded);
      }
    }
  }
}

TYPED_TEST(Wire, RoundsEveryTieToEvenAndOnlyOnce) {
  using Real = TypeParam;
  struct Case {
    Encoding format;
    SmallFloat small;
    Real largest;  ///< A value that makes the block's scale 1.
  };
  for (const auto [format, small, largest] :
       {Case{Encoding::bf16, kBfloat16, 0x1p100}, Case{Encoding::fp16, kFloat16, 32760},
        Case{Encoding::fp8, kFloat8, 127}, Case{Encoding::int8, {}, 126}}) {
    const auto value_of = [&, &small = small, is_integer = format == Encoding::int8](std::uint32_t code) {
      return static_cast<Real>(is_integer ? code : small.value_of(code));
    };
    std::vector<Real> sent, expected;
    // Below float's normal range a double is rounded twice.
    for (std::uint32_t code = format == Encoding::bf16 && sizeof(Real) == 8 ? 128 : 0; value_of(code) < largest;
         ++code) {
      const Real sign = this->random_() % 2 ? 1 : -1;
      const Real low = sign * value_of(code), high = sign * value_of(code + 1), tie = (low + high) / 2;
      if (std::abs(tie) >= largest) break;
      sent.insert(sent.end(), {std::nextafter(tie, low), tie, std::nextafter(tie, high), largest});
      expected.insert(expected.end(), {low, code % 2 ? high : low, high, 0});
    }
    for (const ReductionTable* table : runnable_tables()) {
      SCOPED_TRACE(table->simd_level);
      const auto arrived = this->round_trip(sent, format, table);
      for (std::size_t i = 0; i < sent.size(); ++i) {
        ASSERT_TRUE(i % 4 == 3 || arrived[i] == expected[i])
            << name_of(format) << ": " << sent[i] << " became " << arrived[i];
      }
    }
  }
}

TYPED_TEST(Wire, CutsAtBlocks) {
  const Bytes values = bytes_of(this->random_values(3 * kBlockValues + 5));
  const auto cut = values.begin() + 2 * block_bytes(this->kType);
  for (const Encoding format : this->formats()) {
    Bytes pieces = this->recoded({values.begin(), cut}, Encoding::exact, format, 2 * kBlockValues);
    const Bytes rest = this->recoded({cut, values.end()}, Encoding::exact, format, kBlockValues + 5);
    pieces.insert(pieces.end(), rest.begin(), rest.end());
    EXPECT_EQ(pieces, this->recoded(values, Encoding::exact, format, 3 * kBlockValues + 5)) << name_of(format);
  }
}

TYPED_TEST(Wire, FoldEqualsWidenThenReduceThenNarrow) {
  Random& random = this->random_;
  const auto random_encoding = [&] { return static_cast<Encoding>(random() % kEncodingCount); };
  for (int round = 0; round < 200; ++round) {
    const Type type = round % 2 ? this->kType : this->kComplexType;
    const std::size_t count = 2 * (1 + random() % 700);
    const std::size_t term_count = round % 20 == 0 ? kMaxFoldDepth : 1 + random() % 4;
    std::vector<Bytes> data(term_count);
    std::vector<Term> terms(term_count);
    Bytes sum;
    for (std::size_t i = term_count; i-- > 0;) {
      const Encoding encoding = random_encoding();
      data[i] = this->recoded(bytes_of(this->random_values(count)), Encoding::exact, encoding, count);
      terms[i] = {data[i].data(), encoding, static_cast<std::uint8_t>(i + 1 == term_count ? i : 0)};
      const Bytes decoded = this->recoded(data[i], encoding, Encoding::exact, count);
      sum = sum.empty() ? decoded : reference_combine(type, Op::sum, decoded, sum);
    }
    const Encoding out_encoding = random_encoding();
    const bool is_copy = term_count == 1 && terms[0].encoding == out_encoding;
    const Bytes expected = is_copy ? data[0] : this->recoded(sum, Encoding::exact, out_encoding, count);
    Bytes separate(expected.size());
    Bytes& out = terms[0].encoding == out_encoding ? data[0] : separate;
    fold(*find_reduction(type, Op::sum), terms, out.data(), out_encoding, count * sizeof(TypeParam));
    ASSERT_TRUE(out == expected) << "round " << round;
  }
}

TEST(Encoding, ScalesAreCheapAndOtherTypesStayExact) {
  EXPECT_EQ(encoded_bytes(Type::float32, Encoding::bf16, 256), 128U);
  EXPECT_EQ(encoded_bytes(Type::complex64, Encoding::fp16, 256), 130U);
  EXPECT_EQ(encoded_bytes(Type::float64, Encoding::int8, 520), 69U);
  EXPECT_EQ(encoded_bytes(Type::float32, Encoding::fp8, 1ULL << 40), 66ULL << 32);
  EXPECT_EQ(encoded_bytes(Type::bfloat16, Encoding::partial, 6), 12U);
  EXPECT_EQ(encoded_bytes(Type::float32, Encoding::fp32, 256), 256U);
  EXPECT_EQ(encoded_bytes(Type::int32, Encoding::int8, 256), 256U);
  EXPECT_EQ(name_of(Encoding::fp8), "fp8");

  const Bytes halves = bytes_of<std::uint16_t>({0x3c00, 0x4000});
  const std::array<Term, 2> terms{{{halves.data(), Encoding::fp8, 0}, {halves.data(), Encoding::exact, 1}}};
  Bytes sum(halves.size());
  fold(*find_reduction(Type::float16, Op::sum), terms, sum.data(), Encoding::int8, sum.size());
  EXPECT_EQ(sum, bytes_of<std::uint16_t>({0x4000, 0x4400}));
}

}  // namespace
}  // namespace tutti::test
