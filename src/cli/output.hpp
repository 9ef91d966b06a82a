// Where a command's results go. In each function, the path "-" is the standard output.
#pragma once

#include <string>
#include <string_view>

namespace tutti::cli {

/// Replaces the file in one step, so that it holds its old text or all of the new, whatever happens.
void write_output(const std::string& path, std::string_view text);

/// Throws what write_output would, without touching the file. For use before a long measurement.
void check_output(const std::string& path);

}  // namespace tutti::cli
