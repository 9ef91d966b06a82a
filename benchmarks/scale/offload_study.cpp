// A dedicated core is the first of its node. It leads the node in each allreduce and does none of the solver's work,
// which the other 31 therefore share.
#include <fmt/format.h>

#include <cmath>

#include "algorithms/offload_cost.hpp"
#include "scenario.hpp"
#include "simulator.hpp"
#include "studies.hpp"

namespace tutti::simulated {
namespace {

/// For a nine-point stencil and the vector updates.
constexpr double kSecondsPerPoint = 4e-9;
/// The part of that which a pipelined solver can do while its sums are under way.
constexpr double kOverlapped = 0.5;

enum class Cores : std::uint8_t { shared, dedicated, dedicated_and_quiet };

struct Workload {
  std::string_view name;
  double points;  ///< Of the whole grid. Without any, there is only the allreduce.
  bool pipelined;
};

constexpr std::array<Workload, 5> kWorkloads = {{{"allreduce of 8 B", 0, false},
                                                 {"classic CG, 320 x 384", 320 * 384, false},
                                                 {"pipelined CG, 320 x 384", 320 * 384, true},
                                                 {"classic CG, 3600 x 2400", 3600 * 2400, false},
                                                 {"pipelined CG, 3600 x 2400", 3600 * 2400, true}}};

/// Each node's workers hold one row of tiles of a grid that wraps round, and swap their edges with four neighbours.
Schedule halo_exchange(int nodes, int helpers, Rank me, double points) {
  ScheduleBuilder schedule(nodes * kCoresPerNode, {}, nullptr);
  const int workers = kCoresPerNode - helpers, row = me / kCoresPerNode, column = me % kCoresPerNode - helpers;
  const auto edge = static_cast<std::uint64_t>(std::sqrt(points)) * sizeof(double);
  int side = 0;
  for (const auto& [down, right] : {std::pair(0, 1), {0, workers - 1}, {1, 0}, {nodes - 1, 0}}) {
    const Rank peer = (row + down) % nodes * kCoresPerNode + helpers + (column + right) % workers;
    if (column < 0 || peer == me) continue;
    schedule.send(ScheduleBuilder::read({Storage::input, side, 0, edge}), peer);
    schedule.store(schedule.receive(peer, edge), {Storage::output, side++, 0, edge});
  }
  return std::move(schedule).finish();
}

Signature nonblocking_sum(int values) {
  Signature signature = sum_of(values * sizeof(double));
  signature.form = Form::nonblocking;
  return signature;
}

std::vector<Schedule> sum_schedules(const Layout& layout, int values, int helpers) {
  Preferences preferences;
  preferences.offloaded = helpers > 0;
  const Signature signature = nonblocking_sum(values);
  return Scenario(layout, signature).build(rank_choices(layout, signature, kModel, preferences).front());
}

/// Start a sum, compute, and wait, with no noise. `computing` is a rank's if all cores compute.
double seconds_per_round(const Layout& layout, int helpers, double computing) {
  constexpr int kRounds = 8;
  const std::vector<Schedule> sums = sum_schedules(layout, 1, helpers);
  const double work = computing * kCoresPerNode / (kCoresPerNode - helpers);
  std::vector<Program> programs(layout.size());
  for (Rank rank = 0; rank < layout.size(); ++rank)
    programs[rank].phases = {{&sums[rank], 0, rank % kCoresPerNode < helpers ? 0 : work}};
  return time_programs(programs, kRounds) / kRounds;
}

double seconds_per_iteration(int nodes, const Workload& workload, Cores cores, Noise noise, int iterations) {
  const Layout layout = layout_of(nodes);
  const int helpers = cores == Cores::shared ? 0 : 1;
  const double points = workload.points / nodes / (kCoresPerNode - helpers);
  const std::vector<Schedule> sums = sum_schedules(layout, workload.pipelined ? 2 : 1, helpers);

  std::vector<Schedule> halos(layout.size());
  std::vector<Program> programs;
  for (Rank rank = 0; rank < layout.size(); ++rank) {
    const bool helps = rank % kCoresPerNode < helpers;
    const double work = helps ? 0 : points * kSecondsPerPoint;
    const Schedule *sum = &sums[rank], *halo = &(halos[rank] = halo_exchange(nodes, helpers, rank, points));
    Program& program = programs.emplace_back(Program{{{sum}}, noise});
    if (helps && cores == Cores::dedicated_and_quiet) program.noise = {};
    if (workload.pipelined)
      program.phases = {{halo, work * (1 - kOverlapped)}, {sum, 0, work * kOverlapped}};
    else if (workload.points > 0)
      program.phases = {{halo}, {sum, work / 2}, {sum, work / 2}};
  }
  return time_programs(programs, iterations) / iterations;
}

}  // namespace

void study_offload(int nodes, double interruptions_per_second, double interruption_seconds, int iterations) {
  fmt::print("{:<28}{:>10}{:>20}{:>20}\n", "microseconds an iteration", "shared", "dedicated", "dedicated, quiet");
  for (const Workload& workload : kWorkloads) {
    const auto time = [&](Cores cores) {
      return 1e6 * seconds_per_iteration(nodes, workload, cores, {interruptions_per_second, interruption_seconds},
                                         iterations);
    };
    const double shared = time(Cores::shared);
    fmt::print("{:<28}{:>10.1f}", workload.name, shared);
    for (const Cores cores : {Cores::dedicated, Cores::dedicated_and_quiet}) {
      if (cores == Cores::dedicated_and_quiet && interruptions_per_second == 0) break;
      const double own = time(cores);
      fmt::print("{:>13.1f} ({:>+3.0f}%)", own, 100 * (own / shared - 1));
    }
    fmt::print("\n");
    std::fflush(stdout);
  }
}

void study_payoff(int nodes, std::span<const double> computing_seconds) {
  const Layout layout = layout_of(nodes);
  const OffloadCost cost = cost_of_offload(layout, nonblocking_sum(1), sizeof(double), kModel, {}, 1);
  fmt::print("{:>14}{:>20}{:>20}\n", "computing, us", "estimated change", "simulated change");
  for (const double computing : computing_seconds)
    fmt::print("{:>14.0f}{:>+19.1f}%{:>+19.1f}%\n", 1e6 * computing,
               100 * (cost.dedicated(computing) / cost.shared(computing) - 1),
               100 * (seconds_per_round(layout, 1, computing) / seconds_per_round(layout, 0, computing) - 1));
}

}  // namespace tutti::simulated
