// A GPU server as its tools describe it, and the link graph that models it.
#pragma once

#include <vector>

#include "links/topology.hpp"

namespace tutti::links {

/// A partition of devices. Each starts alone, and a group is known by its lowest member.
class Groups {
 public:
  explicit Groups(int devices);

  void merge(int a, int b);
  [[nodiscard]] int of(int device) const { return leader_[device]; }

 private:
  std::vector<int> leader_;
};

struct GpuMachine {
  GpuMachine(Rank count, double bandwidth)
      : gpus(count), lane_bandwidth(bandwidth), lanes(count, std::vector<int>(count)), sockets(count) {}

  Rank gpus;
  double lane_bandwidth;
  /// The NVLinks or XGMI links that the tool shows for each pair.
  std::vector<std::vector<int>> lanes;
  bool has_pcie = true;
  /// Which GPUs share a PCIe switch, for each level of switches from the GPUs up. Each level's groups lie within the
  /// next level's, and the last within sockets.
  std::vector<Groups> pcie_switches;
  Groups sockets;
};

LinkGraph to_link_graph(const GpuMachine& machine, const Hardware& hardware);

}  // namespace tutti::links
