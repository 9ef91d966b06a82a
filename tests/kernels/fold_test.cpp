#include <gtest/gtest.h>

#include <bit>
#include <cmath>

#include "kernels/reduce.hpp"
#include "support.hpp"

namespace tutti::test {
namespace {

bool is_half(Type type) { return type == Type::float16 || type == Type::bfloat16; }
Type partial_type(Type type) { return is_half(type) ? Type::float32 : type; }
SmallFloat format_of(Type type) { return type == Type::float16 ? kFloat16 : kBfloat16; }

Bytes widened(Type type, const Bytes& exact) {
  if (!is_half(type)) return exact;
  std::vector<float> values;
  for (const auto code : values_of<std::uint16_t>(exact)) {
    values.push_back(static_cast<float>(format_of(type).value_of(code)));
  }
  return bytes_of(values);
}

Bytes narrowed(Type type, const Bytes& partial) {
  if (!is_half(type)) return partial;
  std::vector<std::uint16_t> codes;
  for (const float value : values_of<float>(partial)) codes.push_back(format_of(type).nearest_code(value));
  return bytes_of(codes);
}

/// The joins of a random tree. The stack grows to `depth` first, if there are terms enough.
std::vector<std::uint8_t> random_joins(Random& random, std::size_t terms, std::size_t depth) {
  std::vector<std::uint8_t> joins;
  std::size_t height = 0;
  for (std::size_t i = 1; i <= terms; ++i) {
    ++height;
    std::size_t count = i < depth ? 0 : std::max<std::size_t>(random() % height, height == depth);
    if (i == terms) count = height - 1;
    joins.push_back(count);
    height -= count;
  }
  return joins;
}

void check_fold(Random& random, const Reduction& reduction, const std::vector<std::uint8_t>& joins, std::size_t count) {
  const Type type = reduction.type;
  const auto random_encoding = [&] { return random() % 3 ? Encoding::exact : Encoding::partial; };
  std::vector<Bytes> data, stack;
  std::vector<Term> terms;
  for (const std::uint8_t join_count : joins) {
    const Encoding encoding = random_encoding();
    data.push_back(random_elements(random, encoding == Encoding::exact ? type : partial_type(type), count));
    terms.push_back({data.back().data(), encoding, join_count});
    Bytes top = encoding == Encoding::exact ? widened(type, data.back()) : data.back();
    for (int join = 0; join < join_count; ++join, stack.pop_back()) {
      top = reference_combine(partial_type(type), reduction.op, stack.back(), top);
    }
    stack.push_back(top);
  }
  const bool in_place = random() % 2 == 0;
  const std::size_t shared = random() % terms.size();
  const Encoding out_encoding = in_place ? terms[shared].encoding : random_encoding();
  const Bytes expected = out_encoding == Encoding::exact ? narrowed(type, stack[0]) : stack[0];
  Fenced memory(expected.size());
  std::byte* const out = memory.place(in_place ? data[shared] : Bytes(expected.size()), random() % 8);
  if (in_place) terms[shared].data = out;
  fold(reduction, terms, out, out_encoding, count * reduction.element_bytes);
  EXPECT_TRUE(memory.holds(expected)) << joins.size() << " terms of " << count << " elements";
}

Bytes reencoded(const Reduction& reduction, const Bytes& data, Encoding from, Encoding to, std::size_t count) {
  Bytes out(count * (to == Encoding::exact ? reduction.element_bytes : reduction.partial_bytes));
  const Term term{data.data(), from, 0};
  fold(reduction, {&term, 1}, out.data(), to, count * reduction.element_bytes);
  return out;
}

TEST(Fold, FollowsTheTreeOfJoins) {
  Random random(1);
  for (const ReductionTable* table : runnable_tables()) {
    for (const Reduction* reduction : reductions_in(*table)) {
      SCOPED_TRACE(describe(*table, *reduction));
      check_fold(random, *reduction, {0, 1}, random() % 100);
      check_fold(random, *reduction, random_joins(random, 3 + random() % 5, 2 + random() % 3),
                 random() % 5000 / reduction->partial_bytes);
    }
  }
}

TEST(Fold, RoundsHalvesOnce) {
  Random random(2);
  for (const ReductionTable* table : runnable_tables()) {
    for (const Type type : {Type::float16, Type::bfloat16}) {
      SCOPED_TRACE(describe(*table, *table->find(type, Op::sum)));
      for (int round = 0; round < 30; ++round) {
        check_fold(random, *table->find(type, Op::sum), random_joins(random, 2 + round % 3, 3), random() % 1200);
      }
    }
  }
}

TEST(Fold, TakesDeepStacksAndThousandsOfTerms) {
  Random random(3);
  for (const Type type : {Type::bfloat16, Type::float64, Type::complex_long_double, Type::long_double_int32}) {
    const Reduction& reduction = *find_reduction(type, type == Type::long_double_int32 ? Op::max_location : Op::sum);
    check_fold(random, reduction, random_joins(random, 50, kMaxFoldDepth), 300);
  }
  check_fold(random, *find_reduction(Type::int64, Op::sum), random_joins(random, 3000, 12), 150);
}

TEST(Fold, CopiesASingleTerm) {
  Random random(4);
  const Bytes data = random_bytes(random, 400);
  EXPECT_EQ(reencoded(*find_reduction(Type::float32, Op::min), data, Encoding::exact, Encoding::partial, 100), data);
  EXPECT_EQ(reencoded(*find_reduction(Type::float16, Op::sum), data, Encoding::exact, Encoding::exact, 200), data);
}

TEST(Fold, ConvertsEveryHalfAndEveryTie) {
  std::vector<std::uint16_t> codes(1 << 16);
  for (std::size_t i = 0; i < codes.size(); ++i) codes[i] = i;
  const Bytes halves = bytes_of(codes);
  for (const Type type : {Type::float16, Type::bfloat16}) {
    const std::vector<float> values = values_of<float>(widened(type, halves));
    std::vector<float> probes{65519.996F, 65520, 0x1.fefffep127F, 0x1.ffp127F};
    for (std::size_t i = 1; i < values.size(); ++i) {
      const float tie = values[i - 1] + (values[i] - values[i - 1]) / 2;
      probes.insert(probes.end(), {values[i], tie, std::nextafter(tie, 0.0F), std::nextafter(tie, 2 * tie)});
    }
    const Bytes expected = narrowed(type, bytes_of(probes));
    const auto widen_with = [&](const ReductionTable* table) {
      return reencoded(*table->find(type, Op::sum), halves, Encoding::exact, Encoding::partial, codes.size());
    };
    for (const ReductionTable* table : runnable_tables()) {
      const Reduction& reduction = *table->find(type, Op::sum);
      SCOPED_TRACE(describe(*table, reduction));
      EXPECT_TRUE(reencoded(reduction, bytes_of(probes), Encoding::partial, Encoding::exact, probes.size()) ==
                  expected);
      const std::vector<float> actual = values_of<float>(widen_with(table));
      for (std::size_t i = 0; i < codes.size(); ++i) {
        const bool same = std::bit_cast<std::uint32_t>(actual[i]) == std::bit_cast<std::uint32_t>(values[i]);
        ASSERT_TRUE(std::isnan(values[i]) ? std::isnan(actual[i]) : same) << "code " << i;
      }
      EXPECT_TRUE(widen_with(table) == widen_with(runnable_tables().back()));
    }
  }
}

}  // namespace
}  // namespace tutti::test
