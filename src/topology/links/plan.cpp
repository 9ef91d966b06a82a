#include "links/plan.hpp"

#include <algorithm>
#include <numeric>
#include <string>
#include <utility>

#include "links/refuse.hpp"
#include "links/text.hpp"

namespace tutti::links {
namespace {

std::string describe(const Message& message) {
  const std::string source = "the message from rank " + std::to_string(message.source);
  return message.destination == every_rank ? source : source + " to rank " + std::to_string(message.destination);
}

void check_route(const Plan& plan, const Message& message, const Route& route) {
  constexpr int never = max_steps + 1;
  std::vector<int> held_from(plan.ranks, never);
  held_from[message.source] = 0;
  Rank last = message.source;
  for (const Hop& hop : route.hops) {
    for (const Rank rank : {hop.from, hop.to}) {
      if (rank < 0 || rank >= plan.ranks) {
        refuse("{} passes rank {}, but the ranks are 0 to {}", describe(message), rank, plan.ranks - 1);
      }
    }
    if (hop.step < 0 || hop.step >= max_steps) {
      refuse("{} moves in step {}; steps go from 0 to {}", describe(message), hop.step, max_steps - 1);
    }
    if (hop.step < held_from[hop.from]) {
      refuse("{} leaves rank {} in step {}, before it has arrived there", describe(message), hop.from, hop.step);
    }
    if (held_from[hop.to] != never) refuse("{} reaches rank {} twice on one route", describe(message), hop.to);
    if (message.destination != every_rank && hop.from != last) {
      refuse("{} has a route that forks at rank {}; it must be a path", describe(message), hop.from);
    }
    held_from[hop.to] = hop.step + 1;
    last = hop.to;
  }
  if (message.destination == every_rank) {
    const auto missed = std::ranges::find(held_from, never);
    if (missed == held_from.end()) return;
    refuse("the plan loses data: part of {} never reaches rank {}", describe(message), missed - held_from.begin());
  }
  if (last != message.destination) refuse("the plan loses data: part of {} ends at rank {}", describe(message), last);
}

void check_message(const Plan& plan, const Message& message) {
  std::int64_t carried = 0;
  for (const Route& route : message.routes) {
    if (route.pieces < 1) refuse("{} has a route of {} pieces; the least is 1", describe(message), route.pieces);
    check_route(plan, message, route);
    carried += route.pieces;
  }
  if (carried != plan.pieces) {
    refuse("the plan {} data: {} has routes for {} of its {} pieces", carried < plan.pieces ? "loses" : "repeats",
           describe(message), carried, plan.pieces);
  }
}

std::pair<Rank, Rank> ends(const Message& message) { return {message.source, message.destination}; }

}  // namespace

Collective collective_named(std::string_view name) {
  return static_cast<Collective>(index_of("collective", name, collective_names));
}

Plan unrouted_plan(Collective collective, Rank ranks, Rank root) {
  if (ranks < 2 || ranks > max_ranks) refuse("a plan is for 2 to {} ranks, not {}", max_ranks, ranks);
  if (root < 0 || root >= ranks) refuse("the root is rank {}, but the ranks are 0 to {}", root, ranks - 1);
  Plan plan{collective, ranks, has_root(collective) ? root : 0, 1, {}};
  const bool from_root = collective == Collective::scatter || collective == Collective::broadcast;
  for (Rank source = 0; source < ranks; ++source) {
    if (from_root && source != root) continue;
    if (uses_trees(collective)) {
      plan.messages.push_back({source, every_rank, {}});
      continue;
    }
    for (Rank destination = 0; destination < ranks; ++destination) {
      if (destination == source || (collective == Collective::gather && destination != root)) continue;
      plan.messages.push_back({source, destination, {}});
    }
  }
  return plan;
}

std::size_t message_index(const Plan& plan, Rank source, Rank destination) {
  const Message wanted{source, destination, {}};
  const auto found = std::partition_point(plan.messages.begin(), plan.messages.end(),
                                          [&](const Message& message) { return ends(message) < ends(wanted); });
  if (found == plan.messages.end() || ends(*found) != ends(wanted)) {
    refuse("{} is no part of {} on {} ranks{}", describe(wanted), name_of(plan.collective), plan.ranks,
           has_root(plan.collective) ? " with root " + std::to_string(plan.root) : "");
  }
  return found - plan.messages.begin();
}

void check_plan(const Plan& plan) {
  const Plan expected = unrouted_plan(plan.collective, plan.ranks, plan.root);
  if (plan.pieces < 1 || plan.pieces > max_pieces) {
    refuse("a message has 1 to {} pieces, not {}", max_pieces, plan.pieces);
  }
  if (!std::equal(plan.messages.begin(), plan.messages.end(), expected.messages.begin(), expected.messages.end(),
                  [](const Message& a, const Message& b) { return ends(a) == ends(b); })) {
    refuse("the plan must list each of the {} messages of its {} once, by source and then destination",
           expected.messages.size(), name_of(plan.collective));
  }
  for (const Message& message : plan.messages) check_message(plan, message);
}

int step_count(const Plan& plan) {
  int steps = 0;
  for (const Message& message : plan.messages) {
    for (const Route& route : message.routes) {
      for (const Hop& hop : route.hops) steps = std::max(steps, hop.step + 1);
    }
  }
  return steps;
}

std::vector<Hop> without_detours(const Message& message, std::vector<Hop> moves) {
  std::ranges::stable_sort(moves, [](const Hop& a, const Hop& b) { return a.step < b.step; });
  std::array<bool, max_ranks> reached{};
  reached.at(message.source) = true;
  std::vector<Hop> tree;
  for (const Hop& move : moves) {
    if (!std::exchange(reached.at(move.to), true)) tree.push_back(move);
  }
  if (message.destination == every_rank) return tree;

  std::vector<Hop> path;
  for (auto hop = tree.rbegin(); hop != tree.rend(); ++hop) {
    if (hop->to == (path.empty() ? message.destination : path.back().from)) path.push_back(*hop);
  }
  std::ranges::reverse(path);
  return path;
}

std::vector<Relay> relays(const Plan& plan, std::span<const double> blocks) {
  std::vector<Relay> result(plan.ranks);
  if (uses_trees(plan.collective)) return result;

  std::vector<std::vector<double>> change(plan.ranks, std::vector<double>(step_count(plan) + 1));
  for (std::size_t index = 0; index < plan.messages.size(); ++index) {
    for (const Route& route : plan.messages[index].routes) {
      const double size = blocks[index] * route.pieces / plan.pieces;
      for (std::size_t next = 1; next < route.hops.size(); ++next) {
        const Rank rank = route.hops[next].from;
        ++result[rank].routes;
        result[rank].total += size;
        change[rank][route.hops[next - 1].step] += size;
        change[rank][route.hops[next].step + 1] -= size;
      }
    }
  }
  for (Rank rank = 0; rank < plan.ranks; ++rank) {
    std::partial_sum(change[rank].begin(), change[rank].end(), change[rank].begin());
    result[rank].step_peak = *std::max_element(change[rank].begin(), change[rank].end());
  }
  return result;
}

}  // namespace tutti::links
