// Starting a program under Tutti.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace tutti::cli {

/// Where the preloaded library and its front ends are, wherever the installed tree has been moved.
std::filesystem::path module_folder();

/// Gives a command a flag for each setting. A flag that is used sets its variable in this process's environment.
void add_setting_flags(CLI::App& command);

/// Checks the settings in the environment, and makes the programs that this process starts load Tutti.
void preload_tutti();

/// Replaces this process. If that fails, says why and exits as a shell would.
[[noreturn]] void execute(const std::vector<std::string>& words);

}  // namespace tutti::cli
