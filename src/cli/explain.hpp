// tutti explain
#pragma once

#include <ostream>
#include <string>

#include "communicator/settings.hpp"

namespace tutti::cli {

struct ExplainOptions {
  std::string collective;
  std::string bytes = "1M", type = "float32", op = "sum";
  int nodes = 1, ranks_per_node = 2, sockets_per_node = 1, caches_per_socket = 1;
  Rank root = 0, rank = 0;
  /// How many of each are listed.
  int rivals = 8, steps = 40;
  bool check = false;
};

/// Throws if the options make no sense, or if the check finds a fault.
void explain(const ExplainOptions& options, const Settings& settings, std::ostream& out);

}  // namespace tutti::cli
