// Times one collective in Tutti and in the host MPI. Batches of the two take turns, so that drift in the machine
// cancels. A time is always that of the slowest rank, and so the same on all.
#pragma once

#include "cli/bench/results.hpp"
#include "cli/bench/workload.hpp"
#include "cli/job/session.hpp"

namespace tutti::cli {

struct Contest {
  Session& session;
  Workload& work;
  Caller& tutti;
  Caller& host;
  /// About how long each side is timed for each figure.
  double seconds;
};

/// Each function gives a figure for each of the metrics before it.
inline constexpr Metric kPlainMetrics[] = {{"time", true}};
std::vector<Figure> time_plainly(const Contest& contest);

inline constexpr Metric kNoiseMetrics[] = {{"quiet time", true}, {"noisy time", true}, {"loss", false}};
std::vector<Figure> time_with_noise(const Contest& contest, double most_delay_seconds);

/// Between a start and its wait, a rank `computes` or else sleeps.
inline constexpr Metric kOverlapMetrics[] = {{"latency", true}, {"overhead", true}, {"overlap", false}};
std::vector<Figure> time_overlap(const Contest& contest, bool computes);

}  // namespace tutti::cli
