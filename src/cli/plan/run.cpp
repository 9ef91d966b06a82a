#include "plan/run.hpp"

#include <cerrno>
#include <fstream>
#include <system_error>

#include "links/gossip_file.hpp"
#include "links/link_file.hpp"
#include "links/plan_file.hpp"
#include "links/refuse.hpp"
#include "plan/picture.hpp"
#include "plan/report.hpp"
#include "tutti/error.hpp"

namespace tutti::cli {
namespace {

void write_file(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) {
    throw Error(Error::Kind::system, "cannot write " + path + ": " + std::generic_category().message(errno));
  }
}

void check_options(const PlanOptions& options) {
  if (options.topology.empty() && options.check.empty()) {
    links::refuse("give --topology to make a plan, as in `tutti plan --topology dgx1`, or --check to read one");
  }
  if (options.root && !links::has_root(options.collective)) {
    links::refuse("{} has no root; --root is for scatter, gather and broadcast", links::name_of(options.collective));
  }
  if (options.block && *options.block < 1) links::refuse("a block has at least one byte, not {}", *options.block);
  if (options.format == PlanFormat::gossip) links::require_gossip_type(options.collective);
}

planner::Limits with_progress(planner::Limits limits, std::ostream& out) {
  limits.on_progress = [&out, due = 1.0](const planner::Progress& progress) mutable {
    if (progress.seconds < due) return;
    due = progress.seconds + 1;
    out << describe_progress(progress) << std::flush;
  };
  return limits;
}

}  // namespace

void run_plan(const PlanOptions& options, std::ostream& report, std::ostream& progress) {
  check_options(options);
  std::optional<links::LinkGraph> graph;
  if (!options.topology.empty()) graph = links::load_topology(options.topology, options.hardware);
  const bool is_new = graph && options.check.empty();
  links::Plan plan = is_new ? links::unrouted_plan(options.collective, graph->ranks, options.root.value_or(0))
                            : links::load_plan(options.check);
  const bool even = options.traffic.empty();
  const Sizes sizes{even ? links::Traffic(plan.messages.size(), 1) : links::load_traffic(options.traffic, plan),
                    static_cast<double>(options.block.value_or(even ? 1 << 20 : 1))};

  std::optional<links::Prediction> prediction;
  std::string timing;
  if (graph) {
    const planner::Limits limits = with_progress(options.limits, progress);
    const planner::Task task{plan.collective, plan.root, sizes.traffic,
                             options.stepped || options.format == PlanFormat::gossip};
    const planner::Solution solution =
        is_new ? planner::make_plan(*graph, task, options.method, limits)
               : planner::Solution{plan, planner::assess(*graph, plan, sizes.traffic, limits)};
    plan = solution.plan;
    prediction = {solution.assessment.time, solution.assessment.bound, solution.assessment.direct_time};
    timing = describe_timing(*graph, solution, sizes);
    if (!options.svg.empty()) write_file(options.svg, draw_loads(*graph, solution));
    if (!options.links.empty()) write_file(options.links, links::to_link_json(*graph));
  }
  if (!options.output.empty()) {
    write_file(options.output, options.format == PlanFormat::gossip ? links::to_gossip_json(plan)
                                                                    : links::to_tutti_json(plan, prediction));
  }
  const std::string_view method = planner::method_names.at(static_cast<std::size_t>(options.method));
  report << describe_routes(plan, is_new ? "by " + std::string(method) : "valid") << timing
         << describe_relays(plan, sizes);
}

}  // namespace tutti::cli
