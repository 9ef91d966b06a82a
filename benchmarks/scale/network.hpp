// Carries Tutti's messages between nodes as SimGrid flows.
#pragma once

#include <simgrid/s4u.hpp>

#include <deque>

#include "platform.hpp"

namespace tutti::simulated {

/// A node's adapter takes messages in turn, and keeps enough of them under way to fill its link.
class Network {
 public:
  explicit Network(Hosts hosts) : hosts_(std::move(hosts)), adapters_(hosts_.size()) {}

  /// Calls `arrived` at the simulated time of arrival.
  void send(int from, int to, std::uint64_t bytes, std::function<void()> arrived);
  [[nodiscard]] bool is_idle() const { return under_way_ == 0; }
  /// Of a message too short to need a flow.
  static double latency(int from, int to) {
    return kLinkLatency * (from / kNodesPerSwitch == to / kNodesPerSwitch ? 2 : 4);
  }

 private:
  struct Message {
    int to;
    std::uint64_t bytes;
    std::function<void()> arrived;
  };
  /// An actor that waits for one flow at a time.
  struct Carrier {
    Message message;
    simgrid::s4u::SemaphorePtr loaded = simgrid::s4u::Semaphore::create(0);
  };
  struct Adapter {
    std::deque<Message> waiting;
    std::uint64_t bytes = 0;
    std::vector<Carrier*> idle;
  };

  void launch(int node);
  void carry(int node, Carrier& carrier);

  Hosts hosts_;
  std::vector<Adapter> adapters_;
  std::deque<Carrier> carriers_;
  int under_way_ = 0;
};

}  // namespace tutti::simulated
