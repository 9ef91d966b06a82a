#include "cli/launch.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

#include "communicator/settings.hpp"
#include "tutti/error.hpp"

namespace tutti::cli {
namespace {

void prepend(const char* variable, const std::string& entry) {
  const char* before = std::getenv(variable);
  setenv(variable, (before == nullptr || *before == '\0' ? entry : entry + ":" + before).c_str(), 1);
}

}  // namespace

std::filesystem::path module_folder() {
  return (std::filesystem::canonical("/proc/self/exe").parent_path() / TUTTI_MODULES_FROM_BIN).lexically_normal();
}

void add_setting_flags(CLI::App& command) {
  for (const Setting& setting : setting_table()) {
    const std::string flag = fmt::format("--{}", setting.name),
                      help = fmt::format("{} [{}]", setting.help, setting.variable());
    const auto set = [&setting](const std::string& value) {
      // The program may change its folder before it starts MPI.
      const bool is_file = setting.value == "FILE" && !value.empty();
      setenv(setting.variable().c_str(), is_file ? std::filesystem::absolute(value).c_str() : value.c_str(), 1);
    };
    if (setting.value.empty())
      command.add_flag_function(
          flag, [set](std::int64_t count) { set(count > 0 ? "1" : "0"); }, help);
    else
      command.add_option_function<std::string>(flag, set, help)->type_name(std::string(setting.value));
  }
}

void preload_tutti() {
  Settings::from_environment();
  const std::filesystem::path shim = module_folder() / "libtutti-preload.so";
  if (!std::filesystem::exists(shim))
    throw Error(Error::Kind::system, fmt::format("{} is missing; install Tutti again", shim.string()));
  // The loader splits LD_PRELOAD at spaces and colons, but its search path only at colons and semicolons.
  const bool spaced = shim.string().find(' ') != std::string::npos;
  if (shim.string().find_first_of(spaced ? ":;" : ":") != std::string::npos)
    throw Error(Error::Kind::system,
                fmt::format("the loader cannot preload {}; move Tutti to a path with no ':' or ';'", shim.string()));
  if (spaced) prepend("LD_LIBRARY_PATH", shim.parent_path());
  prepend("LD_PRELOAD", spaced ? shim.filename() : shim);
  // A program built with AddressSanitizer refuses any preload, though this one replaces nothing that it watches.
  prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
}

void execute(const std::vector<std::string>& words) {
  std::vector<char*> pointers(words.size() + 1);
  std::transform(words.begin(), words.end(), pointers.begin(),
                 [](const std::string& word) { return const_cast<char*>(word.c_str()); });
  std::fflush(nullptr);
  execvp(pointers[0], pointers.data());
  // mpirun also looks in the current folder, so programs are often named without "./".
  if (errno == ENOENT) execv(pointers[0], pointers.data());
  const int cause = errno;
  fmt::print(stderr, "tutti: cannot run {}: {}\n", words[0], std::strerror(cause));
  std::exit(cause == ENOENT ? 127 : 126);
}

}  // namespace tutti::cli
