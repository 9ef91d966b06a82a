#pragma once

#include <cstdint>

#include "links/plan.hpp"

namespace tutti {

/// A valid plan that makes no sense: any paths and trees, with waits, and uneven shares of few or many pieces.
links::Plan random_plan(links::Collective collective, Rank ranks, Rank root, std::uint64_t seed);

}  // namespace tutti
