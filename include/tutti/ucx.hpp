// Communicators for processes that have no MPI. Those on one host share memory; UCX is loaded only to reach others.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tutti/communicator.hpp"

namespace tutti {

/// Blocks until every rank has called it, and returns each one's bytes in rank order. Lengths may differ.
using Allgather = std::function<std::vector<std::string>(const std::string& own)>;

/// Collective. `allgather` comes from whatever started the processes, such as a key-value store. It is called about ten
/// times, on this thread, and not after this returns.
TUTTI_API Communicator from_allgather(Rank rank, int size, const Allgather& allgather,
                                      const SettingValues& settings = {});

}  // namespace tutti
