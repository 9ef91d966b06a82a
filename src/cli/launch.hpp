// Starting a program under Tutti.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace tutti::cli {

/// The words that would start this process again, from any folder.
std::vector<std::string> own_command();

/// Where libtutti-NAME.so belongs, wherever the installed tree has been moved.
std::filesystem::path module_file(std::string_view name);

/// Splits a program and its arguments off the words after "tutti", so that no parser ever sees them.
std::vector<std::string> take_program(std::vector<std::string>& words);

/// Checks the settings in the environment, and makes the programs that this process starts load Tutti.
void preload_tutti();

/// Replaces this process. If that fails, says why and exits as a shell would.
[[noreturn]] void execute(const std::vector<std::string>& words);

}  // namespace tutti::cli
