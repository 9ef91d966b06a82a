// tutti bench
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/job/job.hpp"

namespace tutti::cli {

/// What is empty takes a default that suits the mode.
struct BenchOptions {
  JobOptions job;
  std::vector<std::string> collectives, sizes, types;
  std::optional<double> seconds;
  std::optional<double> noise_ms;
  bool nonblocking = false;
  bool computes = false;
  std::string json, svg;
};

void run_bench(const BenchOptions& options);

}  // namespace tutti::cli
