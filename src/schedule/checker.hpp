// Proves a collective right without running it.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "schedule/call.hpp"
#include "schedule/schedule.hpp"
#include "topology/layout.hpp"

namespace tutti {

/// Runs the schedules of all ranks on symbols, and returns the first fault that it finds:
/// - a message that has no partner, or another length there;
/// - a deadlock, with a window of one segment and no send done before its receiver has room;
/// - a write that races with another step, or a table that would let an engine read a result too early or too late;
/// - an output byte that is missing or wrong, or written where the call has no output. A reduction must hold each
///   contribution once and, if `in_order`, in the layout's order with one rounding for each level. Compressed data must
///   be narrowed just where meaning.hpp says.
std::optional<std::string> find_fault(const Layout& layout, std::span<const Call> calls,
                                      std::span<const Schedule> schedules, bool in_order);

}  // namespace tutti
