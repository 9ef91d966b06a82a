// The algorithms' names. Each is defined in the file of its collective, and has a row in catalogue.cpp.
#pragma once

#include "algorithms/algorithm.hpp"

namespace tutti {

#define TUTTI_ALGORITHM(Name)                                     \
  struct Name {                                                   \
    static void write(ScheduleBuilder& schedule, const Job& job); \
    static std::optional<Cost> estimate(const Problem& problem);  \
  }

TUTTI_ALGORITHM(DirectAllreduce);
TUTTI_ALGORITHM(DoublingAllreduce);
TUTTI_ALGORITHM(TreeAllreduce);
TUTTI_ALGORITHM(DpmlAllreduce);
TUTTI_ALGORITHM(TreeReduce);
TUTTI_ALGORITHM(SpreadReduce);
TUTTI_ALGORITHM(DpmlReduceScatter);
TUTTI_ALGORITHM(TreeBroadcast);
TUTTI_ALGORITHM(SpreadBroadcast);
TUTTI_ALGORITHM(LeaderAllgather);
TUTTI_ALGORITHM(DirectGather);
TUTTI_ALGORITHM(TreeGather);
TUTTI_ALGORITHM(PairwiseAlltoall);
TUTTI_ALGORITHM(CombinedAlltoall);
TUTTI_ALGORITHM(DoublingScan);
TUTTI_ALGORITHM(Planned);

#undef TUTTI_ALGORITHM

}  // namespace tutti
