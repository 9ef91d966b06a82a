#include <CLI/CLI.hpp>

#include <cstdio>

#include "cli/commands.hpp"
#include "plan/command.hpp"
#include "tutti/error.hpp"

int main(int argc, char** argv) try {
  CLI::App app("Tutti makes collective communication faster under programs that you already have.", "tutti");
  app.set_version_flag("--version", "tutti " TUTTI_VERSION);
  app.require_subcommand(1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return std::string("tutti: ") + error.what() + "\nRun with --help for more.\n";
  });
  std::vector<std::string> words(argv + 1, argv + argc);
  tutti::cli::add_run_command(app, tutti::cli::take_program(words));
  tutti::cli::add_plan_command(app);
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "tutti: %s\n", error.what());
  return 1;
}
