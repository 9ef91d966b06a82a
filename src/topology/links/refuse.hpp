#pragma once

#include <fmt/core.h>

namespace tutti::links {

[[noreturn]] void refuse_formatted(fmt::string_view text, fmt::format_args arguments);

/// Throws an Error of kind `argument`.
template <typename... Arguments>
[[noreturn]] void refuse(fmt::format_string<Arguments...> text, Arguments&&... arguments) {
  refuse_formatted(text, fmt::make_format_args(arguments...));
}

}  // namespace tutti::links
