#include "kernels/reduce.hpp"

#include <array>

#include "kernels/table.hpp"

namespace tutti {
namespace {

const ReductionTable& best_table() {
  static const ReductionTable& table = *runnable_tables().front();
  return table;
}

// clang-format off
constexpr std::array<std::string_view, kTypeCount> kTypeNames = {
    "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64",
    "float16", "bfloat16", "float32", "float64", "long_double", "float128",
    "complex64", "complex128", "complex_long_double", "complex256",
    "int16_int32", "int32_int32", "int64_int32", "float32_int32", "float64_int32", "long_double_int32",
    "float32_float32", "float64_float64"};

constexpr std::array<std::string_view, kOpCount> kOpNames = {
    "sum", "product", "min", "max",
    "logical_and", "logical_or", "logical_xor", "bit_and", "bit_or", "bit_xor",
    "min_location", "max_location"};

constexpr std::array<std::string_view, kEncodingCount + 1> kEncodingNames = {
    "exact", "partial", "fp32", "bf16", "fp16", "fp8", "int8", "labelled"};
// clang-format on

/// The value may come from a peer's memory, in a call that is already known to be wrong.
template <class Enum, std::size_t kCount>
std::string_view name_in(const std::array<std::string_view, kCount>& names, Enum value) {
  const auto index = static_cast<std::size_t>(value);
  return index < kCount ? names[index] : "unknown";
}

}  // namespace

const Reduction* find_reduction(Type type, Op op) noexcept { return best_table().find(type, op); }

std::string_view name_of(Type type) noexcept { return name_in(kTypeNames, type); }

std::string_view name_of(Op op) noexcept { return name_in(kOpNames, op); }

std::string_view name_of(Encoding encoding) noexcept { return name_in(kEncodingNames, encoding); }

std::string_view simd_level() noexcept { return best_table().simd_level; }

}  // namespace tutti
