// tutti info
#pragma once

#include "cli/job/finder.hpp"

namespace tutti::cli {

/// Prints what Tutti finds on this machine. Under a launcher, only rank 0 does.
void run_info(const MpiRequest& request);

}  // namespace tutti::cli
