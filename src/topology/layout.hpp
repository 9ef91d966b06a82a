// Where a communicator's ranks run, and the reduction order that follows from it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "topology/nesting.hpp"
#include "tutti/types.hpp"

namespace tutti {

/// Where one rank runs. Only equality matters. A rank that is not bound within one socket or cache has kUnbound there.
struct Place {
  static constexpr std::uint16_t kUnbound = 0xffff;

  std::uint32_t node = 0;
  std::uint16_t socket = kUnbound;
  std::uint16_t cache = kUnbound;  ///< The last-level cache.
};

/// A domain is the ranks that share something: a rank alone, a cache, a socket, a node, or the whole communicator.
enum class Level : std::uint8_t { rank, cache, socket, node, all };

/// Puts the ranks in a row so that every domain is a range of positions. Domains stand in the order of their lowest
/// ranks. The communicator's reduction order is: within each domain, its subdomains as their Nesting joins them.
class Layout {
 public:
  explicit Layout(std::span<const Place> places);

  /// Equal nodes with consecutive ranks, each cut evenly into sockets and caches.
  static Layout regular(int nodes, int ranks_per_node, int sockets_per_node = 1, int caches_per_socket = 1);

  [[nodiscard]] int size() const { return static_cast<int>(rank_at_.size()); }
  [[nodiscard]] Rank rank_at(int position) const { return rank_at_[position]; }
  [[nodiscard]] int position_of(Rank rank) const { return position_of_[rank]; }

  [[nodiscard]] int domains(Level level) const { return static_cast<int>(tier(level).first.size()) - 1; }
  [[nodiscard]] int domain_at(Level level, int position) const { return tier(level).domain_at[position]; }
  [[nodiscard]] Range positions(Level level, int domain) const {
    return {tier(level).first[domain], tier(level).first[domain + 1]};
  }
  /// The domains of the `inner` level that make up one domain of `level`.
  [[nodiscard]] Range parts(Level level, int domain, Level inner) const {
    const Range all = positions(level, domain);
    return {domain_at(inner, all.first), domain_at(inner, all.end - 1) + 1};
  }

  [[nodiscard]] int nodes() const { return domains(Level::node); }
  [[nodiscard]] int node_of(Rank rank) const { return domain_at(Level::node, position_of(rank)); }
  [[nodiscard]] Range node(int index) const { return positions(Level::node, index); }
  /// The number of ranks on the fullest node.
  [[nodiscard]] int widest_node() const { return widest_node_; }

  /// How late the ranks at position - 1 and position meet in the reduction order, for set_joins.
  [[nodiscard]] int gap(int position) const { return gap_[position]; }

 private:
  struct Tier {
    std::vector<int> first;  // Ends with size().
    std::vector<int> domain_at;
  };

  [[nodiscard]] const Tier& tier(Level level) const { return tiers_[static_cast<int>(level)]; }

  std::vector<Rank> rank_at_;
  std::vector<int> position_of_;
  std::array<Tier, 5> tiers_;
  std::vector<std::uint8_t> gap_;
  int widest_node_ = 0;
};

}  // namespace tutti
