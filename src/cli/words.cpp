#include "cli/words.hpp"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <vector>

#include "links/text.hpp"

namespace tutti::cli {
namespace {

template <class Enum>
Enum parse_name(std::string_view what, std::string_view text, std::span<const Enum> values) {
  std::vector<std::string_view> names;
  for (const Enum value : values) names.push_back(name_of(value));
  return values[links::index_of(what, text, names)];
}

}  // namespace

Type parse_type(std::string_view text, std::span<const Type> types) { return parse_name("type", text, types); }

Op parse_op(std::string_view text) { return parse_name<Op>("operation", text, all_values<Op>(kOpCount)); }

std::string size_text(std::uint64_t bytes) {
  constexpr std::array kUnits = {"", "K", "M", "G", "T"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{}{}", bytes, kUnits[unit]);
}

std::string number_text(double value) {
  const double size = std::abs(value);
  return fmt::format("{:.{}f}", value, size < 1 ? 3 : size < 10 ? 2 : size < 100 ? 1 : 0);
}

std::string count_text(std::int64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string rates_text(const CostModel& model) {
  const auto line = [](std::string_view name, const LinkRates& rates) {
    return fmt::format("  {:<9}latency {} us, {} us a message, {} GB/s", name, number_text(1e6 * rates.latency),
                       number_text(1e6 * rates.overhead), number_text(1e-9 / rates.per_byte));
  };
  return fmt::format("{}\n{}, {} GB/s a stream\n", line("node", model.node), line("network", model.network),
                     number_text(1e-9 / model.stream_per_byte));
}

}  // namespace tutti::cli
