// The subcommands of `tutti`. Each throws Error, whose text main prints.
#pragma once

#include <string>
#include <vector>

namespace CLI {
class App;
}

namespace tutti::cli {

/// Splits a program and its arguments off the words after "tutti", so that no parser ever sees them.
std::vector<std::string> take_program(std::vector<std::string>& words);
void add_run_command(CLI::App& app, std::vector<std::string> program);

}  // namespace tutti::cli
