// tutti tune
#pragma once

#include <string>

#include "algorithms/cost.hpp"
#include "cli/job/job.hpp"

namespace tutti::cli {

struct TuneOptions {
  JobOptions job;
  std::string output;
  double seconds = 4;
};

void run_tune(const TuneOptions& options);

/// A line for each kind of link.
std::string rates_text(const CostModel& model);

}  // namespace tutti::cli
