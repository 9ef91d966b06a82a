// What the stages of a solve share: the best plan, the best bound and the clock.
#pragma once

#include <chrono>
#include <limits>

#include "planner/planner.hpp"
#include "planner/router.hpp"

namespace tutti::planner {

class Search {
 public:
  using Clock = std::chrono::steady_clock;

  Search(const Problem& problem, const Limits& limits, Clock::time_point start);

  [[nodiscard]] const Problem& problem() const { return problem_; }
  [[nodiscard]] const Limits& limits() const { return limits_; }

  /// Any prices prove a bound. In time T the links can earn T times their priced capacity, and that must cover what
  /// the demands pay on even their cheapest routes. So no bound rests on a solver's tolerances. Returns this one.
  double offer_prices(const Prices& prices);
  [[nodiscard]] double bound() const { return bound_; }
  /// Those that prove bound(), scaled so that all capacity is worth 1.
  [[nodiscard]] const Prices& prices() const { return prices_; }
  [[nodiscard]] bool within(double time, double gap) const { return time <= bound_ * (1 + gap + precision); }

  /// Keeps a routing of whole pieces if it is faster than the best, or as fast with fewer pieces, or else fewer hops.
  void offer_routing(const Routing& routing);
  [[nodiscard]] const Routing& best() const { return best_; }
  [[nodiscard]] double best_time() const { return best_time_; }

  /// Reports progress, and tells whether less than this part of the time limit has passed.
  bool has_time(double part);
  [[nodiscard]] double seconds_left(double part = 1) const { return limits_.seconds * part - seconds(); }
  [[nodiscard]] Clock::time_point start() const { return start_; }
  [[nodiscard]] bool timed_out() const { return timed_out_; }

 private:
  [[nodiscard]] double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  const Problem& problem_;
  const Limits& limits_;
  Clock::time_point start_;
  Router router_;
  double bound_ = 0;
  Prices prices_;
  Routing best_;
  double best_time_ = std::numeric_limits<double>::infinity();
  bool timed_out_ = false;
};

}  // namespace tutti::planner
