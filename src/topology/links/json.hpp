// Checked access to a JSON document. A complaint names the value's place, as in "links[3].bandwidth".
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <initializer_list>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tutti::links {

class Json {
 public:
  static Json parse(std::string_view text);

  [[nodiscard]] bool has(std::string_view key) const;
  [[nodiscard]] Json operator[](std::string_view key) const;
  [[nodiscard]] std::vector<Json> items() const;
  [[nodiscard]] std::vector<Json> items(std::size_t count) const;

  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_text() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] bool flag() const;
  [[nodiscard]] double number(double least, double most) const;
  /// `what` names such a value in a complaint, as "a rank" does.
  [[nodiscard]] int integer(int least, int most, std::string_view what = "a whole number") const;

  /// Refuses other keys, so that a misspelt one is not passed over.
  void allow_keys(std::initializer_list<std::string_view> keys) const;
  /// Refuses a document whose "format" and "version" are others.
  void require_format(std::string_view format, int version) const;
  /// Complains that this value is not what was `expected`.
  [[noreturn]] void mismatch(std::string_view expected) const;

  [[nodiscard]] std::string place() const { return place_.empty() ? "the document" : place_; }

 private:
  Json(std::shared_ptr<const nlohmann::json> value, std::string place);

  std::shared_ptr<const nlohmann::json> value_;  // Shares the ownership of the whole document.
  std::string place_;
};

/// `text` as a JSON string.
std::string json_quoted(std::string_view text);

}  // namespace tutti::links
