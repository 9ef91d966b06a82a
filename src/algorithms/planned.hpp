// Which kind of plan serves which call.
#pragma once

#include <optional>

#include "links/plan.hpp"

namespace tutti {

constexpr std::optional<links::Collective> planned_as(Collective collective) {
  using enum Collective;
  if (collective == bcast) return links::Collective::broadcast;
  if (collective == gather || collective == gatherv) return links::Collective::gather;
  if (collective == scatter || collective == scatterv) return links::Collective::scatter;
  if (collective == allgather || collective == allgatherv) return links::Collective::allgather;
  if (collective >= alltoall && collective <= alltoallw) return links::Collective::alltoall;
  return std::nullopt;
}

}  // namespace tutti
