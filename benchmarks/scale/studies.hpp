// The simulated studies. Each prints a table, which docs/scale.md explains.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "algorithms/selector.hpp"
#include "platform.hpp"

namespace tutti::simulated {

/// Full nodes with two sockets.
inline Layout layout_of(int nodes) { return Layout::regular(nodes, kCoresPerNode, 2); }

inline Signature sum_of(std::uint64_t bytes, Collective collective = Collective::allreduce) {
  return {.bytes = bytes, .collective = collective, .op = Op::sum, .type = Type::float64};
}

/// Allreduce by a model of an MPI library; see time_host_allreduce.
void study_host_allreduce(const std::string& library, int copies, int nodes, std::span<const std::uint64_t> sizes);

/// Allreduce by the selector's choice.
void study_allreduce(const Preferences& preferences, int nodes, std::span<const std::uint64_t> sizes);

/// The selector's estimates beside the simulated times, for its first `most` choices.
void study_choices(Collective collective, int nodes, std::uint64_t bytes, std::size_t most);

/// Allreduce latency and a solver's iterations under one kind of noise, with and without a dedicated core.
void study_offload(int nodes, double interruptions_per_second, double interruption_seconds, int iterations);

/// What a dedicated core does to a program that computes during a short sum: the cost model beside the simulation.
void study_payoff(int nodes, std::span<const double> computing_seconds);

}  // namespace tutti::simulated
