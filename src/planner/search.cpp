#include "planner/search.hpp"

#include <utility>

namespace tutti::planner {

Search::Search(const Problem& problem, const Limits& limits, Clock::time_point start)
    : problem_(problem), limits_(limits), start_(start), router_(problem) {}

double Search::offer_prices(const Prices& prices) {
  const Network& network = problem_.network;
  double worth = 0;
  for (int link = 0; link < network.links(); ++link) worth += prices[link] * network.capacity(link);
  const double bound = worth > 0 ? router_.least_payment(prices) / worth : 0;
  if (bound > bound_ * (1 + precision / 100)) {
    bound_ = bound;
    prices_ = prices;
    for (double& price : prices_) price /= worth;
  }
  return bound;
}

void Search::offer_routing(const Routing& routing) {
  const double time = time_of(problem_, routing);
  if (time > best_time_ * (1 + precision)) return;
  const auto effort = [&](const Routing& of) { return std::pair(of.pieces, mean_depth(problem_, of)); };
  if (time < best_time_ * (1 - precision) || effort(routing) < effort(best_)) {
    best_ = routing;
    best_time_ = time;
  }
}

bool Search::has_time(double part) {
  if (limits_.on_progress) limits_.on_progress({seconds(), best_time_, bound_});
  const bool left = seconds_left(part) > 0;
  timed_out_ |= !left;
  return left;
}

}  // namespace tutti::planner
