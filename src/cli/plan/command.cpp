#include "plan/command.hpp"

#include <CLI/CLI.hpp>
#include <fmt/format.h>

#include <iostream>
#include <memory>

#include "plan/run.hpp"

namespace tutti::cli {
namespace {

/// An option whose words name the values of an enumeration, in their order.
template <typename Enum, std::size_t count>
CLI::Option* add_choice(CLI::App& command, const std::string& flag, Enum& value,
                        const std::array<std::string_view, count>& names, const std::string& help) {
  const std::vector<std::string> words(names.begin(), names.end());
  const auto choose = [&value, words](const std::string& word) {
    value = static_cast<Enum>(std::find(words.begin(), words.end(), word) - words.begin());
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
      ->default_str(fmt::to_string(limits.gap * 100))
      ->group("Search");
  command.add_option("--max-pieces", limits.pieces, "The most pieces that a message is cut into")
      ->capture_default_str()
      ->group("Search");
}

}  // namespace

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
           add_choice(command, "-c,--collective", options->collective, links::collective_names, "What to plan"),
           command.add_option("--root", options->root, "The root of scatter, gather or broadcast (0)"),
           add_choice(command, "-m,--method", options->method, planner::method_names, "How to route"),
           command.add_flag("--stepped", options->stepped,
                            "Time each piece for the step-synchronous form, as --format gossip does"),
       }) {
    option->excludes(check);
  }
  command.add_option("--traffic", options->traffic, "A table of message sizes in blocks; row is source");
  command.add_option("--block", options->block, "Bytes in a block, as in 64M (1M; with --traffic, 1)")
      ->transform(CLI::AsSizeValue(/*kb_is_1000=*/false).description(""))
      ->type_name("SIZE");

  constexpr std::array<std::string_view, 2> formats{"tutti", "gossip"};
  CLI::Option* output = command.add_option("-o,--output", options->output, "Write the plan here")->group("Output");
  add_choice(command, "--format", options->format, formats, "Of the plan")->needs(output)->group("Output");
  command.add_option("--svg", options->svg, "Draw the links by load here")->needs(topology)->group("Output");
  command.add_option("--write-links", options->links, "Write the link graph here, as JSON to edit")
      ->needs(topology)
      ->group("Output");
  add_hardware_options(command, options->hardware, topology);
  add_search_options(command, options->limits);
  command.callback([options] { run_plan(*options, std::cout, std::cerr); });
}

}  // namespace tutti::cli
