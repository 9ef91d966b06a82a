// Files as text, and text as lines of words.
#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tutti/error.hpp"

namespace tutti::links {

inline constexpr std::size_t max_plan_bytes = std::size_t{128} << 20;
inline constexpr std::size_t max_table_bytes = std::size_t{8} << 20;  ///< Topologies and traffic matrices.

/// The content of a UTF-8 file, less its byte-order mark. "-" is the standard input.
std::string read_text(const std::string& path, std::size_t max_bytes);

/// Calls `parse` on the file's text, and puts the path in front of any complaint.
template <typename Parse>
auto parse_file(const std::string& path, std::size_t max_bytes, const Parse& parse) {
  try {
    return parse(read_text(path, max_bytes));
  } catch (const Error& error) {
    throw Error(error.kind(), (path == "-" ? "standard input" : path) + ": " + error.what());
  }
}

struct Line {
  int number;  ///< From 1.
  std::vector<std::string> words;
};

/// The lines that hold a word. White space, colour codes and the characters in `separators` part words.
std::vector<Line> split_lines(std::string_view text, std::string_view separators);

/// Where `word` is among `names`. Otherwise throws Error::Kind::argument, which calls it a `what` and lists them.
std::size_t index_of(std::string_view what, std::string_view word, std::span<const std::string_view> names);

/// The value, if all of `word` is a finite number.
std::optional<double> to_number(std::string_view word);

/// The value, if `word` is `prefix` and then a whole number that is not negative, as "GPU3" is.
std::optional<int> number_after(std::string_view prefix, std::string_view word);

}  // namespace tutti::links
