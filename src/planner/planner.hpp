// Finds the routes of a collective over a link graph, and says how far from the best they can be.
//
// Messages are taken to be long and pipelined, so a plan takes as long as its busiest link is busy. All times are in
// block times (see LinkGraph::unit_bandwidth).
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <string_view>
#include <vector>

#include "links/link_graph.hpp"
#include "links/plan.hpp"
#include "links/traffic.hpp"

namespace tutti::planner {

enum class Method : std::uint8_t { direct, rings, flow };

inline constexpr std::array<std::string_view, 3> method_names{"direct", "rings", "flow"};

/// A link is a bottleneck if it is busy for this part of a plan's time.
inline constexpr double bottleneck_load = 0.99;

struct Task {
  links::Collective collective;
  Rank root = 0;
  /// Empty where each message is one block.
  links::Traffic traffic = {};
  /// Whether the plan is meant for the step-synchronous form. Then the pieces of one route may travel in different
  /// steps, which evens the steps out but lists the route several times.
  bool stepped = false;
};

struct Progress {
  double seconds;
  double time;  ///< Of the best plan so far.
  double bound;
};

struct Limits {
  double seconds = 25;
  /// The flow method may stop once its plan is within this fraction of the bound.
  double gap = 0.005;
  int pieces = 4096;
  /// Called many times a second during a solve.
  std::function<void(const Progress&)> on_progress = {};
};

struct Assessment {
  double time;
  /// No plan for this task and graph is faster.
  double bound;
  double direct_time;
  /// With a barrier after each step, and so with no pipelining.
  double stepped_time;
  /// How long each of the graph's links is busy.
  std::vector<double> link_times;
  bool timed_out;

  [[nodiscard]] double gap() const { return time / bound - 1; }
  /// Positions in the graph's links, busiest first.
  [[nodiscard]] std::vector<int> bottlenecks() const;
};

struct Solution {
  links::Plan plan;
  Assessment assessment;
};

/// The same arguments give the same plan, unless the time limit ends the solve.
Solution make_plan(const links::LinkGraph& graph, const Task& task, Method method, const Limits& limits = {});

/// For a plan from elsewhere. Throws if it has a hop that the graph lacks.
Assessment assess(const links::LinkGraph& graph, const links::Plan& plan, const links::Traffic& traffic = {},
                  const Limits& limits = {});

}  // namespace tutti::planner
