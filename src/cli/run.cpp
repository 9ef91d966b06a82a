// tutti run
#include <CLI/CLI.hpp>

#include "cli/commands.hpp"
#include "cli/launch.hpp"
#include "communicator/settings.hpp"
#include "tutti/error.hpp"

namespace tutti::cli {

std::vector<std::string> take_program(std::vector<std::string>& words) {
  if (words.empty() || words[0] != "run") return {};
  const auto table = setting_table();
  auto word = words.begin() + 1;
  while (word != words.end() && word->starts_with('-') && *word != "--") {
    const bool takes_value = std::any_of(table.begin(), table.end(), [&](const Setting& setting) {
      return !setting.value.empty() && *word == "--" + std::string(setting.name);
    });
    word += takes_value && word + 1 != words.end() ? 2 : 1;
  }
  std::vector<std::string> program(word != words.end() && *word == "--" ? word + 1 : word, words.end());
  words.erase(word, words.end());
  return program;
}

void add_run_command(CLI::App& app, std::vector<std::string> program) {
  CLI::App* command = app.add_subcommand("run", "Run an MPI program under Tutti");
  command->footer(
      "The program and its arguments follow the options, as in: mpirun -np 8 tutti run --report ./app input");
  add_setting_flags(*command);
  command->allow_extras();
  command->callback([command, program = std::move(program)] {
    // No setting has such a name, so this throws, and offers the nearest.
    for (const std::string& flag : command->remaining()) {
      const std::string name = flag.substr(0, flag.find('='));
      Settings().set(name.substr(std::min(name.find_first_not_of('-'), name.size())), "");
      throw Error(Error::Kind::argument, "there is no option " + name + "; run `tutti run --help`");
    }
    if (program.empty()) throw Error(Error::Kind::argument, "name a program, as in: mpirun -np 2 tutti run ./app");
    preload_tutti();
    execute(program);
  });
}

}  // namespace tutti::cli
