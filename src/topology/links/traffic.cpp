#include "links/traffic.hpp"

#include <algorithm>
#include <cctype>

#include "links/refuse.hpp"
#include "links/text.hpp"

namespace tutti::links {
namespace {

struct Row {
  int line;
  std::vector<double> values;
};

bool is_label(const std::string& word) {
  return std::isdigit(static_cast<unsigned char>(word[0])) == 0 && word[0] != '-' && word[0] != '+' && word[0] != '.';
}

/// A title, a comment or a line of column names has a label where a row has its second entry.
bool is_heading(const Line& line) {
  return line.words[0].starts_with('#') ||
         (is_label(line.words[0]) && is_label(line.words.size() > 1 ? line.words[1] : line.words[0]));
}

std::vector<Row> read_rows(std::string_view text) {
  // Where semicolons or tabs part the entries, a comma is a decimal mark or groups digits, and which is not known.
  const bool bracketed = text.substr(std::min(text.find_first_not_of(" \t\r\n"), text.size())).starts_with('[');
  const bool commas_part = bracketed || text.find_first_of(";\t") == std::string_view::npos;
  std::vector<Row> rows;
  for (const Line& line : split_lines(text, commas_part ? ",|\"[]" : ";|\"")) {
    if (is_heading(line)) continue;
    Row& row = rows.emplace_back(Row{line.number, {}});
    for (auto word = line.words.begin() + (is_label(line.words[0]) ? 1 : 0); word != line.words.end(); ++word) {
      if (word->starts_with('#')) break;
      const double value = to_number(*word).value_or(-1);
      if (value < 0 || value > max_blocks) {
        refuse("line {}: \"{:.40}\" is no size; write a number from 0 to {}, such as 1500 or 0.25", line.number, *word,
               max_blocks);
      }
      row.values.push_back(value);
    }
  }
  if (!bracketed) return rows;

  // A nested list may break its lines anywhere.
  Row all{rows.empty() ? 1 : rows[0].line, {}};
  for (const Row& row : rows) all.values.insert(all.values.end(), row.values.begin(), row.values.end());
  return {all};
}

/// The entries row after row. A single row or column may hold them all.
std::vector<double> entries(const std::vector<Row>& rows, std::size_t height, std::size_t width) {
  std::vector<double> values;
  for (const Row& row : rows) values.insert(values.end(), row.values.begin(), row.values.end());
  if (values.size() == height * width && (rows.size() == 1 || rows.size() == values.size())) return values;
  for (const Row& row : rows) {
    if (row.values.size() == width) continue;
    refuse("line {}: found {} numbers; expected {} in {}, one for each rank", row.line, row.values.size(), width,
           height == 1 ? "one row" : "each row");
  }
  if (rows.size() != height) refuse("found {} rows of numbers; expected {}", rows.size(), height);
  return values;
}

}  // namespace

Traffic parse_traffic(std::string_view text, const Plan& plan) {
  if (plan.collective == Collective::broadcast) refuse("a broadcast has one message, so it takes no traffic table");
  const bool square = plan.collective == Collective::alltoall;
  const std::vector<double> values = entries(read_rows(text), square ? plan.ranks : 1, plan.ranks);
  Traffic traffic;
  for (const Message& message : plan.messages) {
    const Rank column = square || plan.collective == Collective::scatter ? message.destination : message.source;
    traffic.push_back(values[(square ? message.source * plan.ranks : 0) + column]);
  }
  return traffic;
}

Traffic load_traffic(const std::string& path, const Plan& plan) {
  return parse_file(path, max_table_bytes, [&](std::string_view text) { return parse_traffic(text, plan); });
}

}  // namespace tutti::links
