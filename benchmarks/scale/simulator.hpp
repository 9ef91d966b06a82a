// Times schedules by the engine's rules, without moving any data.
#pragma once

#include <vector>

#include "platform.hpp"
#include "schedule/schedule.hpp"

namespace tutti::simulated {

/// Each core loses `seconds` to the system at random times, `per_second` times a second.
struct Noise {
  double per_second = 0;
  double seconds = 0;
};

/// One call in a rank's program. Nothing moves the call on while its rank computes.
struct Phase {
  const Schedule* schedule;
  double before = 0;  ///< Seconds of computing before the call starts.
  double during = 0;  ///< Seconds of computing between its start and the wait for it.
};

/// What one core does. All cores have the same number of phases.
struct Program {
  std::vector<Phase> phases;
  Noise noise{};
};

/// The seconds until every rank has been through its phases `repeats` times. Ranks fill the nodes in order.
double time_programs(const std::vector<Program>& programs, int repeats = 1);

/// Of one call that all ranks start at once.
double time_call(const std::vector<Schedule>& schedules);

}  // namespace tutti::simulated
