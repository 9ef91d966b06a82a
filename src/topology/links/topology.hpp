// Link graphs from what users have: a tool's output, a JSON file or the name of a preset.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "links/link_graph.hpp"

namespace tutti::links {

inline constexpr double default_link_bandwidth = 25;  ///< One NVLink of any generation from V100 to H200.
inline constexpr double default_xgmi_bandwidth = 50;
inline constexpr double default_pcie_bandwidth = 12;  ///< What 16 lanes of PCIe 3 deliver.

/// What "NVn" counts: the links to that peer, or the GPU's links to a switch.
enum class NvlinkWiring : std::uint8_t { detect, mesh, nvswitch };

/// What tools do not print. Bandwidths are in GB/s each way.
struct Hardware {
  std::optional<double> link_bandwidth;
  /// With a value, PCIe is an ordinary link. Without, it is a fallback.
  std::optional<double> pcie_bandwidth;
  std::optional<double> socket_bandwidth;  ///< By default, PCIe's.
  NvlinkWiring nvlink = NvlinkWiring::detect;
};

/// Reads the output of `nvidia-smi topo -m` or `rocm-smi --showtopo`, or a JSON link graph.
LinkGraph parse_topology(std::string_view text, const Hardware& hardware = {});

/// `source` is a preset (dgx1, dgx2, ring:8, torus:4x4, hypercube:3), or else a file's path.
LinkGraph load_topology(const std::string& source, const Hardware& hardware = {});

}  // namespace tutti::links
