// The simulated machine. Tutti and the host MPIs pay these same costs.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "algorithms/cost.hpp"

namespace simgrid::s4u {
class Host;
}

namespace tutti::simulated {

constexpr int kCoresPerNode = 32, kNodesPerSwitch = 8;

/// Latencies, overheads and the copying rate are the cost model's defaults. The links carry 100 Gbit/s for any flow.
constexpr CostModel kModel = [] {
  CostModel model;
  model.node = {0.25e-6, 0.05e-6, 1 / 16e9};
  model.network = {2e-6, 0.4e-6, 8 / 100e9};
  model.stream_per_byte = model.network.per_byte;
  return model;
}();

/// What remains of a latency when the sender and the receiver have each paid an overhead.
constexpr double flight(const LinkRates& rates) { return rates.latency - 2 * rates.overhead; }
/// The longest route has four links.
constexpr double kLinkLatency = flight(kModel.network) / 4;

using Hosts = std::vector<simgrid::s4u::Host*>;

/// Builds a two-level fat tree with full bisection, lets `deploy` put actors on it, and runs them. SimGrid allows a
/// process one simulation, so that happens in a child. Returns what the actors leave in their `count` results.
std::vector<double> run_in_simgrid(int nodes, const std::vector<std::string>& settings, std::size_t count,
                                   const std::function<void(const Hosts&, double* results)>& deploy);

}  // namespace tutti::simulated
