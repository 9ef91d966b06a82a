#include "algorithms/offload_cost.hpp"

#include <gtest/gtest.h>

namespace tutti {
namespace {

OffloadCost cost_of(int nodes, int width, std::uint64_t bytes, int cores, const CostModel& model = {},
                    Collective collective = Collective::allreduce) {
  return cost_of_offload(Layout::regular(nodes, width),
                         {.bytes = bytes, .collective = collective, .op = Op::sum, .type = Type::float64},
                         static_cast<double>(bytes), model, {}, cores);
}

TEST(OffloadCost, MatchesACaseWorkedByHand) {
  const OffloadCost cost = {.call = 10, .idle = 0, .stretch = 1.25, .handover = 1, .waited = 10, .background = 10};
  EXPECT_DOUBLE_EQ(cost.shared(4), 14);
  EXPECT_DOUBLE_EQ(cost.dedicated(4), 11);
  const OffloadCost::Payoff payoff = cost.payoff().value_or(OffloadCost::Payoff{});
  EXPECT_DOUBLE_EQ(payoff.least, 1);
  EXPECT_DOUBLE_EQ(payoff.best, 8);
  EXPECT_DOUBLE_EQ(payoff.most, 36);
}

TEST(OffloadCost, ThePayoffIsJustWhereDedicatedCoresAreFaster) {
  int paying = 0, losing = 0;
  for (const Collective collective : {Collective::allreduce, Collective::bcast, Collective::alltoall})
    for (const int nodes : {1, 2, 20})
      for (const auto& [width, cores] : {std::pair(2, 1), {32, 1}, {32, 8}, {128, 2}})
        for (const std::uint64_t bytes : {8, 4 << 10, 4 << 20}) {
          const OffloadCost cost = cost_of(nodes, width, bytes, cores, {}, collective);
          const auto payoff = cost.payoff();
          ++(payoff ? paying : losing);
          for (double computing = 1.01e-8; computing < 1e4; computing *= 1.3)
            ASSERT_EQ(cost.dedicated(computing) < cost.shared(computing),
                      payoff && payoff->least < computing && computing < payoff->most)
                << name_of(collective) << " of " << bytes << " on " << nodes << " x " << width << ", " << computing;
        }
  EXPECT_GT(paying, 0);
  EXPECT_GT(losing, 0);
}

TEST(OffloadCost, AWiderNodeMissesOneCoreLess) {
  const auto most = [](int width) { return cost_of(20, width, 8, 1).payoff().value_or(OffloadCost::Payoff{}).most; };
  EXPECT_GT(most(8), 0);
  EXPECT_GT(most(64), 4 * most(8));
}

TEST(OffloadCost, OneCoreFallsBehindOnALongReduction) {
  const OffloadCost one = cost_of(20, 32, 4 << 20, 1), four = cost_of(20, 32, 4 << 20, 4);
  EXPECT_GT(one.background, 10 * one.waited);
  EXPECT_LT(four.background, one.background / 3);
}

TEST(OffloadCost, ACallThatWaitsForTheWireNeedsNoCore) {
  CostModel ethernet;
  ethernet.stream_per_byte = ethernet.network.per_byte = 8 / 1e9;
  EXPECT_FALSE(cost_of(2, 8, 4 << 20, 1, ethernet).payoff());
}

}  // namespace
}  // namespace tutti
