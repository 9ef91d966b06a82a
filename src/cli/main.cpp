// The command line: each subcommand's options, and what becomes of errors.
#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <climits>
#include <iostream>
#include <thread>

#include "cli/bench/command.hpp"
#include "cli/explain.hpp"
#include "cli/info.hpp"
#include "cli/launch.hpp"
#include "cli/plan/command.hpp"
#include "cli/tune.hpp"
#include "links/refuse.hpp"
#include "links/text.hpp"
#include "tutti/error.hpp"

namespace tutti::cli {
namespace {

using links::refuse;

/// Unlike CLI::Range, this also refuses NaN.
CLI::Validator from_to(double least, double most) {
  const auto check = [=](const std::string& text) -> std::string {
    if (const auto value = links::to_number(text); value && least <= *value && *value <= most) return {};
    return fmt::format("'{}' is not a number from {} to {}", text, least, most);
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

/// An option whose words name the values of an enumeration, in their order.
template <typename Enum, std::size_t count>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Enum& value,
                        const std::array<std::string_view, count>& names, const std::string& help) {
  const std::vector<std::string> words(names.begin(), names.end());
  const auto choose = [&value, words](const std::string& word) {
    value = static_cast<Enum>(std::ranges::find(words, word) - words.begin());
  };
  return command.add_option_function<std::string>(flag, choose, help)
      ->check(CLI::IsMember(words))
      ->type_name("")
      ->default_str(words[static_cast<std::size_t>(value)]);
}

void add_hardware_options(CLI::App& command, links::Hardware& hardware, CLI::Option* topology) {
  constexpr std::array<std::string_view, 3> wirings{"detect", "mesh", "switch"};
  for (CLI::Option* option : {
           command.add_option("--link-bandwidth", hardware.link_bandwidth,
                              "GB/s each way of one NVLink or preset link (25), or XGMI link (50)"),
           command.add_option("--pcie-bandwidth", hardware.pcie_bandwidth,
                              "GB/s each way of a PCIe slot. Without it, routes avoid PCIe where they can"),
           command.add_option("--socket-bandwidth", hardware.socket_bandwidth,
                              "GB/s each way between sockets (as PCIe)"),
           add_choice(command, "--nvlink", hardware.nvlink, wirings, "Whether NVLinks go to peers or to an NVSwitch"),
       }) {
    option->needs(topology)->group("Hardware");
  }
}

void add_search_options(CLI::App& command, planner::Limits& limits) {
  command.add_option("--time-limit", limits.seconds, "Seconds after which the best plan so far is kept")
      ->capture_default_str()
      ->group("Search");
  command
      .add_option_function<double>(
          "--gap", [&limits](double percent) { limits.gap = percent / 100; },
          "Percent above the bound that is good enough")
      ->default_str(fmt::format("{}", limits.gap * 100))
      ->group("Search");
  command.add_option("--max-pieces", limits.pieces, "The most pieces that a message is cut into")
      ->capture_default_str()
      ->group("Search");
}

void add_plan_command(CLI::App& app) {
  const auto options = std::make_shared<PlanOptions>();
  CLI::App& command = *app.add_subcommand("plan", "Find the best routes for a collective over a machine's links");
  CLI::Option* topology = command.add_option(
      "-t,--topology", options->topology,
      "Output of `nvidia-smi topo -m` or `rocm-smi --showtopo`, a JSON link graph, - for standard input, or a preset: "
      "dgx1, dgx2, ring:8, torus:4x4, hypercube:3");
  CLI::Option* check = command.add_option("--check", options->check,
                                          "Check a plan in either format. With a topology, also predict its time");
  for (CLI::Option* option : {
           add_choice(command, "-c,--collective", options->collective, links::collective_names, "What to plan")
               ->transform(CLI::Transformer({{"bcast", "broadcast"}}).description("")),
           command.add_option("--root", options->root, "The root of scatter, gather or broadcast (0)"),
           add_choice(command, "-m,--method", options->method, planner::method_names, "How to route"),
           command.add_flag("--stepped", options->stepped,
                            "Time each piece for the step-synchronous form, as --format gossip does"),
       }) {
    option->excludes(check);
  }
  command.add_option("--traffic", options->traffic, "A table of message sizes in blocks; row is source");
  command
      .add_option_function<std::string>(
          "--block", [options](const std::string& text) { options->block = parse_bytes(text); },
          "Bytes in a block, as in 64M (1M; with --traffic, 1)")
      ->type_name("SIZE");

  constexpr std::array<std::string_view, 2> formats{"tutti", "gossip"};
  CLI::Option* output =
      command.add_option("-o,--output", options->output, "Write the plan here; - is the standard output")
          ->group("Output");
  add_choice(command, "--format", options->format, formats, "Of the plan")->needs(output)->group("Output");
  command.add_option("--svg", options->svg, "Draw the links by load here")->needs(topology)->group("Output");
  command.add_option("--write-links", options->links, "Write the link graph here, as JSON to edit")
      ->needs(topology)
      ->group("Output");
  add_hardware_options(command, options->hardware, topology);
  add_search_options(command, options->limits);
  command.callback([options] { run_plan(*options, std::cout, std::cerr); });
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
