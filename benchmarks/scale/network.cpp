#include "network.hpp"

namespace tutti::simulated {
namespace {

namespace s4u = simgrid::s4u;

// SimGrid's time for an event grows with the flows under way, so an adapter starts no more above this.
constexpr double kMostBytes = 24 * flight(kModel.network) / kModel.network.per_byte;

}  // namespace

void Network::send(int from, int to, std::uint64_t bytes, std::function<void()> arrived) {
  ++under_way_;
  adapters_[from].waiting.push_back({to, bytes, std::move(arrived)});
  launch(from);
}

void Network::launch(int node) {
  Adapter& adapter = adapters_[node];
  while (!adapter.waiting.empty() && static_cast<double>(adapter.bytes) < kMostBytes) {
    const bool is_new = adapter.idle.empty();
    Carrier& carrier = is_new ? carriers_.emplace_back() : *adapter.idle.back();
    if (!is_new) adapter.idle.pop_back();
    carrier.message = std::move(adapter.waiting.front());
    adapter.waiting.pop_front();
    adapter.bytes += carrier.message.bytes;
    // Other actors run during these calls, so the adapter's state is settled first.
    if (is_new)
      s4u::Actor::create("carrier", hosts_[node], [this, node, &carrier] { carry(node, carrier); })->daemonize();
    carrier.loaded->release();
  }
}

void Network::carry(int node, Carrier& carrier) {
  for (Adapter& adapter = adapters_[node];; launch(node)) {
    carrier.loaded->acquire();
    s4u::Comm::sendto(hosts_[node], hosts_[carrier.message.to], carrier.message.bytes);
    carrier.message.arrived();
    --under_way_;
    adapter.bytes -= carrier.message.bytes;
    adapter.idle.push_back(&carrier);
  }
}

}  // namespace tutti::simulated
