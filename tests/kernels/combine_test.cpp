#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "kernels/reduce.hpp"
#include "support.hpp"

namespace tutti::test {
namespace {

Bytes combined(const Reduction& reduction, Bytes left, const Bytes& right) {
  reduction.combine(left.data(), left.data(), right.data(), left.size());
  return left;
}

template <class T>
Bytes combined(Type type, Op op, const std::vector<T>& left, const std::vector<T>& right) {
  return combined(*find_reduction(type, op), bytes_of(left), bytes_of(right));
}

TEST(Combine, MatchesTheReferenceOnSpecialValues) {
  Random random(1);
  for (const Reduction* kind : reductions_in(*runnable_tables().front())) {
    const Bytes left = random_elements(random, kind->type, 4096);
    const Bytes right = random_elements(random, kind->type, 4096);
    const Bytes expected = reference_combine(kind->type, kind->op, left, right);
    for (const ReductionTable* table : runnable_tables()) {
      const Reduction& reduction = *table->find(kind->type, kind->op);
      EXPECT_TRUE(combined(reduction, left, right) == expected) << describe(*table, reduction);
      EXPECT_TRUE(combined(reduction, right, left) == expected) << describe(*table, reduction) << ", swapped";
    }
  }
}

TEST(Combine, StaysInsideItsBuffersAtEveryLengthAndAlignment) {
  constexpr std::size_t kMaxBytes = 200;
  Random random(2);
  Fenced left_memory(kMaxBytes), right_memory(kMaxBytes), out_memory(kMaxBytes);
  for (const ReductionTable* table : runnable_tables()) {
    for (const Reduction* reduction : reductions_in(*table)) {
      SCOPED_TRACE(describe(*table, *reduction));
      const Bytes left = random_elements(random, reduction->type, kMaxBytes / reduction->element_bytes);
      const Bytes right = random_elements(random, reduction->type, kMaxBytes / reduction->element_bytes);
      const Bytes expected = reference_combine(reduction->type, reduction->op, left, right);
      for (std::size_t bytes = 0; bytes <= left.size(); bytes += reduction->element_bytes) {
        for (Fenced* target : {&out_memory, &left_memory, &right_memory}) {
          const auto slack = [&] { return target == &out_memory ? 0 : random() % 64; };
          std::byte* const a = left_memory.place(std::span(left).last(bytes), slack());
          std::byte* const b = right_memory.place(std::span(right).last(bytes), slack());
          std::byte* const c = out_memory.place(Bytes(bytes, std::byte{0xff}), random() % 64);
          reduction->combine(target == &out_memory ? c : target == &left_memory ? a : b, a, b, bytes);
          ASSERT_TRUE(target->holds(std::span(expected).last(bytes))) << bytes << " bytes";
        }
      }
    }
  }
}

TEST(Combine, AnyOrderMeansAssociative) {
  Random random(3);
  const ReductionTable& table = *runnable_tables().front();
  for (const Reduction* reduction : reductions_in(table)) {
    const Bytes a = random_elements(random, reduction->type, 1024);
    const Bytes b = random_elements(random, reduction->type, 1024);
    const Bytes c = random_elements(random, reduction->type, 1024);
    const bool same =
        combined(*reduction, combined(*reduction, a, b), c) == combined(*reduction, a, combined(*reduction, b, c));
    EXPECT_EQ(same, reduction->any_order) << describe(table, *reduction);
  }
}

TEST(Combine, KeepsTheRulesThatLibrariesGetWrong) {
  using Chars = std::vector<std::int8_t>;
  using Floats = std::vector<float>;
  EXPECT_EQ(combined(Type::int8, Op::sum, Chars{127}, Chars{1}), bytes_of(Chars{-128}));
  EXPECT_EQ(combined(Type::uint8, Op::max, Chars{-1}, Chars{1}), bytes_of(Chars{-1}));
  EXPECT_EQ(combined(Type::int8, Op::logical_and, Chars{2}, Chars{4}), bytes_of(Chars{1}));
  EXPECT_EQ(combined(Type::float32, Op::min, Floats{1, 0.0F}, Floats{-NAN, -0.0F}), bytes_of(Floats{NAN, -0.0F}));
  EXPECT_EQ(combined(Type::float32_float32, Op::min_location, Floats{-0.0F, 7, 1, 2}, Floats{0.0F, 3, NAN, 5}),
            bytes_of(Floats{0.0F, 3, NAN, 5}));
}

TEST(FindReduction, DefinesWhatMpiDoes) {
  std::set<std::string_view> names;
  for (std::size_t row = 0; row < kTypeCount; ++row) {
    const auto type = static_cast<Type>(row);
    names.insert(name_of(type));
    if (!TUTTI_HAS_FLOAT128 && (type == Type::float128 || type == Type::complex256)) continue;
    for (std::size_t column = 0; column < kOpCount; ++column) {
      const auto op = static_cast<Op>(column);
      names.insert(name_of(op));
      const bool defined = type <= Type::uint64       ? op <= Op::bit_xor
                           : type <= Type::float128   ? op <= Op::max
                           : type <= Type::complex256 ? op <= Op::product
                                                      : op >= Op::min_location;
      const Reduction* const reduction = find_reduction(type, op);
      ASSERT_EQ(reduction != nullptr, defined) << name_of(op) << " of " << name_of(type);
      EXPECT_TRUE(!defined || (reduction->type == type && reduction->op == op));
    }
  }
  EXPECT_EQ(names.size(), kTypeCount + kOpCount);
  EXPECT_FALSE(names.contains(""));
  EXPECT_EQ(find_reduction(static_cast<Type>(200), Op::sum), nullptr);
  EXPECT_EQ(name_of(static_cast<Op>(200)), "unknown");
  EXPECT_EQ(simd_level(), runnable_tables().front()->simd_level);
}

}  // namespace
}  // namespace tutti::test
