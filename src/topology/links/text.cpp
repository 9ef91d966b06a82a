#include "links/text.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>
#include <cmath>
#include <fstream>
#include <system_error>

#include "links/refuse.hpp"

namespace tutti::links {
namespace {

/// The length of the colour code at the start of `text`, or 0. A paste may show its escape byte in several ways.
std::size_t colour_code_length(std::string_view text) {
  for (const std::string_view opening : {"\x1b[", "^[[", "\uFFFD[", "\u241B["}) {
    if (!text.starts_with(opening)) continue;
    const std::size_t end = text.find_first_not_of("0123456789;?", opening.size());
    return end == std::string_view::npos ? text.size() : end + 1;
  }
  return text.starts_with("[4m") || text.starts_with("[0m") ? 3 : 0;
}

/// The length of what parts words at the start of `text`, or 0.
std::size_t gap_length(std::string_view text, std::string_view separators) {
  constexpr std::string_view no_break_space = "\u00A0";
  if (const std::size_t length = colour_code_length(text)) return length;
  if (text.starts_with(no_break_space)) return no_break_space.size();
  return static_cast<unsigned char>(text[0]) <= ' ' || separators.contains(text[0]) ? 1 : 0;
}

template <typename Number>
std::optional<Number> parse_whole(std::string_view word) {
  Number value{};
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc{} || end != word.data() + word.size()) return std::nullopt;
  return value;
}

}  // namespace

std::string read_text(const std::string& path, std::size_t max_bytes) {
  std::ifstream file(path == "-" ? "/dev/stdin" : path, std::ios::binary);
  std::string text;
  std::array<char, 1 << 14> buffer{};
  while (file.read(buffer.data(), buffer.size()).gcount() > 0) {
    text.append(buffer.data(), file.gcount());
    if (text.size() > max_bytes) refuse("the file is larger than the limit of {} MiB", max_bytes >> 20);
  }
  if (!file.eof()) refuse("cannot read it: {}", std::generic_category().message(errno));
  if (text.contains('\0')) refuse("the file is binary or UTF-16; save it as UTF-8 text");
  constexpr std::string_view byte_order_mark = "\uFEFF";
  if (text.starts_with(byte_order_mark)) text.erase(0, byte_order_mark.size());
  return text;
}

std::vector<Line> split_lines(std::string_view text, std::string_view separators) {
  std::vector<Line> lines;
  int number = 1;
  bool in_word = false;
  while (!text.empty()) {
    const std::size_t gap = gap_length(text, separators);
    if (gap == 0) {
      if (lines.empty() || lines.back().number != number) lines.push_back({number, {}});
      if (!in_word) lines.back().words.emplace_back();
      lines.back().words.back() += text[0];
    }
    if (text[0] == '\n' || (text[0] == '\r' && !text.starts_with("\r\n"))) ++number;
    in_word = gap == 0;
    text.remove_prefix(in_word ? 1 : gap);
  }
  return lines;
}

std::size_t index_of(std::string_view what, std::string_view word, std::span<const std::string_view> names) {
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) refuse("there is no {} '{}'; choose from {}", what, word, fmt::join(names, ", "));
  return found - names.begin();
}

std::optional<double> to_number(std::string_view word) {
  const auto value = parse_whole<double>(word.starts_with('+') ? word.substr(1) : word);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

std::optional<int> number_after(std::string_view prefix, std::string_view word) {
  if (!word.starts_with(prefix)) return std::nullopt;
  const auto value = parse_whole<int>(word.substr(prefix.size()));
  return value && *value >= 0 ? value : std::nullopt;
}

}  // namespace tutti::links
