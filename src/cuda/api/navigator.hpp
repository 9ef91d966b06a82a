// Finds the plan, if any, that a call between the GPUs of one process follows.
#pragma once

#include <map>

#include "api/binding.hpp"
#include "communicator/plans.hpp"
#include "communicator/settings.hpp"
#include "links/link_graph.hpp"

namespace tutti::cuda {

class Navigator {
 public:
  /// `bus_ids` are by rank. The settings' plan files come first. Other plans are made for the machine's links, on
  /// first need, where each rank has a GPU of its own.
  Navigator(const Settings& settings, std::span<const std::string> bus_ids);

  /// `calls` are by rank. The result lasts until the next call.
  Routing route(std::span<const Binding> calls);

 private:
  const links::Plan* plan_for(const Signature& signature);

  std::uint64_t least_bytes_;
  Plans given_;
  std::optional<links::LinkGraph> graph_;
  /// By collective and root. Empty where direct copies are about as good.
  std::map<std::pair<links::Collective, Rank>, std::optional<links::Plan>> made_;
  std::vector<std::uint64_t> lengths_;
};

}  // namespace tutti::cuda
