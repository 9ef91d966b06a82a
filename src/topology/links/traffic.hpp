// Uneven message sizes, from a table of numbers.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "links/plan.hpp"

namespace tutti::links {

/// The size in blocks of each of a plan's messages, in their order.
using Traffic = std::vector<double>;

inline constexpr double max_blocks = 1e18;

/// For alltoall the table has a row for each source and a column for each destination. For scatter, gather and
/// allgather it has one number for each rank. Only the plan's collective, ranks and root matter.
Traffic parse_traffic(std::string_view text, const Plan& plan);
Traffic load_traffic(const std::string& path, const Plan& plan);

}  // namespace tutti::links
