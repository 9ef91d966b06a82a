// The links between GPUs, as NVML reports them.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "links/link_graph.hpp"

namespace tutti::cuda {

/// Rank i is the GPU at `bus_ids[i]`. Nothing if NVML is missing or does not know one of them.
std::optional<links::LinkGraph> read_topology(std::span<const std::string> bus_ids);

}  // namespace tutti::cuda
