// The command line: each subcommand's options, and what becomes of errors.
#include <CLI/CLI.hpp>

#include <climits>
#include <iostream>
#include <thread>

#include "cli/bench/command.hpp"
#include "cli/explain.hpp"
#include "cli/info.hpp"
#include "cli/launch.hpp"
#include "cli/tune.hpp"
#include "links/refuse.hpp"
#include "links/text.hpp"
#include "plan/command.hpp"
#include "tutti/error.hpp"

namespace tutti::cli {
namespace {

using links::refuse;

/// Unlike CLI::Range, this also refuses NaN.
CLI::Validator from_to(double least, double most) {
  const auto check = [=](const std::string& text) -> std::string {
    if (const auto value = links::to_number(text); value && least <= *value && *value <= most) return {};
    std::ostringstream complaint;
    complaint << std::setprecision(10) << '\'' << text << "' is not a number from " << least << " to " << most;
    return complaint.str();
  };
  return {check, ""};
}

/// Gives a command a flag for each setting. A flag that is used sets its variable in this process's environment.
void add_setting_flags(CLI::App& command) {
  for (const Setting& setting : setting_table()) {
    const std::string flag = "--" + std::string(setting.name),
                      help = std::string(setting.help) + " [" + setting.variable() + "]";
    const auto set = [&setting](const std::string& value) {
      // The program may change its folder before it starts MPI.
      const bool is_file = setting.value == "FILE" && !value.empty();
      setenv(setting.variable().c_str(), is_file ? std::filesystem::absolute(value).c_str() : value.c_str(), 1);
    };
    const auto set_files = [set](const std::vector<std::string>& files) {
      std::string list;
      for (const std::string& file : files)
        if (!file.empty()) list += (list.empty() ? "" : ",") + std::filesystem::absolute(file).string();
      set(list);
    };
    const auto set_switch = [set](std::int64_t count) { set(count > 0 ? "1" : "0"); };
    CLI::Option* option = nullptr;
    if (setting.value.empty())
      option = command.add_flag_function(flag, set_switch, help);
    else if (setting.value == "FILE,...")
      option = command.add_option_function<std::vector<std::string>>(flag, set_files, help)
                   ->delimiter(',')
                   ->allow_extra_args(false)
                   ->type_name("FILE");
    else
      option = command.add_option_function<std::string>(flag, set, help)->type_name(std::string(setting.value));
    option->group("Settings");
  }
}

void add_mpi_options(CLI::App& command, MpiRequest& request) {
  command.add_option("--launcher", request.launcher, "The MPI's launcher, if not the mpirun on the PATH")
      ->type_name("PROGRAM")
      ->group("MPI");
  command.add_option("--library", request.library, "The MPI's library, if not the one that belongs to the launcher")
      ->type_name("FILE")
      ->group("MPI");
}

void add_job_options(CLI::App& command, JobOptions& job) {
  command.add_option("-n,--ranks", job.ranks, "How many ranks to start, if not one for each core")
      ->check(from_to(1, 1 << 20))
      ->group("MPI");
  add_mpi_options(command, job.mpi);
  command.add_flag(kLaunchedFlag, job.launched)->group("");
}

void add_run_command(CLI::App& app, std::vector<std::string> program) {
  CLI::App& command = *app.add_subcommand("run", "Run an MPI program under Tutti");
  command.footer(
      "The program and its arguments follow the options, as in: mpirun -np 8 tutti run --report ./app input");
  add_setting_flags(command);
  command.allow_extras();
  command.callback([&command, program = std::move(program)] {
    // No setting has such a name, so this throws, and offers the nearest.
    for (const std::string& flag : command.remaining()) {
      const std::string name = flag.substr(0, flag.find('='));
      Settings().set(name.substr(std::min(name.find_first_not_of('-'), name.size())), "");
      refuse("there is no option {}; run `tutti run --help`", name);
    }
    if (program.empty()) refuse("name a program, as in: mpirun -np 2 tutti run ./app");
    preload_tutti();
    execute(program);
  });
}

void add_bench_command(CLI::App& app) {
  const auto options = std::make_shared<BenchOptions>();
  CLI::App& command = *app.add_subcommand("bench", "Time Tutti beside your MPI, and check its results");
  command.footer("Run it as `tutti bench`, or under your own launcher as `mpirun -np 8 tutti bench`.");
  const auto add_list = [&](const char* flag, std::vector<std::string>& list, const char* item, const char* help) {
    command.add_option(flag, list, help)->delimiter(',')->type_name(item);
  };
  add_list("-c,--collectives", options->collectives, "NAME,", "What to time, or all (ten common ones)");
  add_list("-s,--sizes", options->sizes, "BYTES,", "Of a rank's longer buffer; 8:1M is each double (8 to 16M)");
  add_list("--types", options->types, "TYPE,", "int8 to int64, uint8 to uint64, float32 or float64 (float32)");
  command.add_option("-t,--time", options->seconds, "For each side of each figure (0.05; with --noise, 3)")
      ->check(from_to(0, 3600))
      ->type_name("SECONDS");
  command.add_option("--tolerance", options->tolerance, "The relative error allowed beyond a sum's rounding (0)")
      ->check(from_to(0, 1));
  CLI::Option* nonblocking = command.add_flag("--nonblocking", options->nonblocking,
                                              "Time the non-blocking calls: latency, caller's overhead and overlap");
  command.add_flag("--compute", options->computes, "Compute between start and wait, instead of sleeping")
      ->needs(nonblocking);
  command.add_option("--noise", options->noise_ms, "Also time with each rank held up for 0 to MS, ten times a second")
      ->expected(0, 1)
      ->default_str("10")
      ->check(from_to(0, 50))
      ->type_name("[MS]")
      ->excludes(nonblocking);
  command.add_option("--json", options->json, "Write the results here; - is the standard output")->type_name("FILE");
  command.add_option("--svg", options->svg, "Plot the results here")->type_name("FILE");
  add_job_options(command, options->job);
  add_setting_flags(command);
  command.callback([options] { run_bench(*options); });
}

void add_info_command(CLI::App& app) {
  const auto request = std::make_shared<MpiRequest>();
  CLI::App& command = *app.add_subcommand("info", "Show the MPI, the machine and the settings that Tutti finds");
  add_mpi_options(command, *request);
  add_setting_flags(command);
  command.callback([request] { run_info(*request); });
}

void add_explain_command(CLI::App& app) {
  const auto options = std::make_shared<ExplainOptions>();
  CLI::App& command =
      *app.add_subcommand("explain", "Show the algorithm that a call would take, its rivals and its steps");
  command.add_option("collective", options->collective, "Such as allreduce")->required();
  command.option_defaults()->always_capture_default();
  command.add_option("-b,--bytes", options->bytes, "Of a rank's longer buffer")->type_name("BYTES");
  command.add_option("--type", options->type, "Of the elements");
  command.add_option("--op", options->op, "Of a reduction");
  const auto add_number = [&](const char* flag, int& value, int least, const char* help) {
    command.add_option(flag, value, help)->check(from_to(least, INT_MAX));
  };
  add_number("--root", options->root, 0, "Of a rooted collective");
  add_number("--nodes", options->nodes, 1, "In the job");
  add_number("--ranks-per-node", options->ranks_per_node, 1, "With consecutive numbers");
  add_number("--sockets-per-node", options->sockets_per_node, 1, "Among which a node's ranks are divided");
  add_number("--caches-per-socket", options->caches_per_socket, 1, "Last-level caches, likewise");
  add_number("--rank", options->rank, 0, "Whose schedule to print");
  add_number("--steps", options->steps, 0, "How many of its steps to print");
  add_number("--rivals", options->rivals, 0, "How many rivals to list, besides the best form of each algorithm");
  command.add_flag("--check", options->check, "Prove the schedules of all ranks right");
  add_setting_flags(command);
  command.callback([options] { explain(*options, Settings::from_environment(), std::cout); });
}

void add_tune_command(CLI::App& app) {
  const auto options = std::make_shared<TuneOptions>();
  CLI::App& command = *app.add_subcommand("tune", "Measure the machine's rates, and save them as a profile");
  command.footer("Run it on at least two nodes with two ranks each, as in: mpirun -np 8 tutti tune -o profile.json");
  command.add_option("-o,--output", options->output, "Write the profile here")->required()->type_name("FILE");
  command.add_option("-t,--time", options->seconds, "About how long to measure")
      ->check(from_to(0, 3600))
      ->type_name("SECONDS")
      ->capture_default_str();
  add_job_options(command, options->job);
  command.callback([options] { run_tune(*options); });
}

int run(std::vector<std::string> words) {
  CLI::App app("Tutti makes collective communication faster under programs that you already have.", "tutti");
  app.set_version_flag("--version", "tutti " TUTTI_VERSION);
  app.require_subcommand(1);
  app.failure_message([](const CLI::App*, const CLI::Error& error) {
    return std::string("tutti: ") + error.what() + "\nRun with --help for more.\n";
  });
  add_run_command(app, take_program(words));
  add_bench_command(app);
  add_info_command(app);
  add_explain_command(app);
  add_tune_command(app);
  add_plan_command(app);
  // Ranks mostly fail alike, and a launcher ends them all when one does. So the others give rank 0 time to speak.
  const bool defers = launched_rank().value_or(0) != 0;
  const auto defer = [&] { std::this_thread::sleep_for(std::chrono::seconds(defers ? 2 : 0)); };
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));
    return 0;
  } catch (const CLI::Success& request) {
    return defers ? 0 : app.exit(request);
  } catch (const CLI::ParseError& error) {
    defer();
    return app.exit(error);
  } catch (const Error&) {
    defer();
    throw;
  }
}

}  // namespace
}  // namespace tutti::cli

int main(int argc, char** argv) try {
  return tutti::cli::run({argv + 1, argv + argc});
} catch (const std::exception& error) {
  std::fflush(stdout);
  std::fprintf(stderr, "tutti: %s\n", error.what());
  return 1;
}
