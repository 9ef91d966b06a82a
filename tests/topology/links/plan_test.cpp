#include "links/plan.hpp"

#include <gtest/gtest.h>

#include "links/gossip_file.hpp"
#include "links/plan_file.hpp"
#include "links/traffic.hpp"
#include "refusal.hpp"

namespace tutti::links {
namespace {

constexpr const char* scatter = R"({
  "format": "tutti-plan", "version": 1, "collective": "scatter", "ranks": 3, "root": 1, "pieces": 3,
  "messages": [
    {"source": 1, "destination": 2, "routes": [{"pieces": 2, "hops": [[1,2,0]]}, {"pieces": 1, "hops": [[1,0,0], [0,2,2]]}]},
    {"source": 1, "destination": 0, "routes": [{"pieces": 3, "hops": [[1,0,1]]}]}]})";

constexpr const char* gossip_scatter = R"({
  "type": "scatter", "num_gpus": 3, "num_steps": 99, "num_chunks": 3,
  "plan": [[1,1,1,1], [1,2,2,2], [1,1,0,0], [1,0,0,2]], "chunks": [3, 2, 3, 1]})";

constexpr const char* gossip_broadcast = R"({
  "type": "broadcast", "num_gpus": 3, "main_gpu": 0, "num_chunks": 2,
  "plan": [[0,0,0], [0,1,1], [0,1,2], [0,0,0], [0,2,1], [0,2,2]], "chunks": [0, 0, 0, 1, 1, 1]})";

TEST(PlanFile, ReadsRoutesAndSortsMessages) {
  const Plan expected{Collective::scatter,
                      3,
                      1,
                      3,
                      {{1, 0, {{3, {{1, 0, 1}}}}}, {1, 2, {{2, {{1, 2, 0}}}, {1, {{1, 0, 0}, {0, 2, 2}}}}}}};
  EXPECT_EQ(parse_plan(scatter), expected);
  EXPECT_EQ(parse_plan(gossip_scatter), expected);
  EXPECT_EQ(step_count(expected), 3);
}

TEST(PlanFile, ReadsWhatItWrites) {
  for (const char* text : {scatter, gossip_broadcast}) {
    const Plan plan = parse_plan(text);
    EXPECT_EQ(parse_plan(to_tutti_json(plan, Prediction{1.5, 1, 2})), plan);
    EXPECT_EQ(parse_plan(to_gossip_json(plan)), plan);
  }
}

TEST(PlanFile, RefusesWithTheReason) {
  expect_refusals(
      scatter, parse_plan,
      {{R"("version": 1)", R"("version": 2)", "version is 2; expected 1"},
       {"tutti-plan", "tutti-links", R"(expected "tutti-plan")"},
       {R"("scatter")", R"("reduce")", "no collective 'reduce'"},
       {R"("ranks": 3)", R"("ranks": 129)", "from 2 to 128"},
       {"[[1,0,1]]", "[[1,7,1]]", "messages[1].routes[0].hops[0][1] is 7; expected a rank from 0 to 2"},
       {R"("pieces": 2)", R"("pieces": 1)", "loses data: the message from rank 1 to rank 2 has routes for 2"},
       {R"("pieces": 2)", R"("pieces": 3)", "repeats data"},
       {", [0,2,2]", "", "ends at rank 0"},
       {"[0,2,2]", "[0,2,0]", "leaves rank 0 in step 0, before it has arrived"},
       {"[0,2,2]", "[1,2,2]", "forks at rank 1"},
       {"[0,2,2]", "[0,1,1], [1,2,2]", "reaches rank 1 twice"},
       {R"("source": 1, "destination": 0)", R"("source": 2, "destination": 0)", "no part of scatter"},
       {R"("root")", R"("Root")", R"(unknown key "Root")"},
       {"]}]}]}", "]}", "not valid JSON: parse error at line 5"}});
}

TEST(GossipFile, RefusesWithTheReason) {
  expect_refusals(gossip_scatter, parse_plan,
                  {{"[3, 2, 3, 1]", "[3, 1, 3, 1]", "loses data"},
                   {"[3, 2, 3, 1]", "[2, 2, 3, 1]", "from rank 1 to itself has paths for 2 of its 3"},
                   {"[3, 2, 3, 1]", "[3, 2, 3]", "chunks is a list of 3; expected a list of 4"},
                   {"[1,0,0,2]", "[1,3,3,2]", "plan[3][1] is 3; expected a rank from 0 to 2"},
                   {"[1,0,0,2]", "[1,0,2]", "plan[3] is a list of 3"},
                   {R"("num_steps": 99)", R"("main_gpu": 0)", "no part of scatter on 3 ranks with root 0"},
                   {R"("type")", R"("kind")", "not a plan"}});
  expect_refusals(gossip_broadcast, parse_plan,
                  {{"[0,1,2]", "[0,1,1]", "never reaches rank 2"}, {"[0,1,2]", "[1,1,2]", "no part of broadcast"}});
  EXPECT_TRUE(refuses([] { to_gossip_json(unrouted_plan(Collective::allgather, 2, 0)); }, "no allgather"));
}

TEST(GossipFile, DropsDetours) {
  const Plan plan = parse_plan(replaced(gossip_scatter, "[1,2,2,2]", "[1,0,1,2]"));
  EXPECT_EQ(plan.messages[1].routes[0].hops, (std::vector<Hop>{{1, 2, 2}}));
}

TEST(GossipFile, BroadcastMovesOnePieceOverALinkInAStep) {
  const Plan chain{Collective::broadcast, 3, 0, 2, {{0, every_rank, {{2, {{0, 1, 0}, {1, 2, 1}}}}}}};
  EXPECT_EQ(parse_plan(to_gossip_json(chain)).messages[0].routes,
            (std::vector<Route>{{1, {{0, 1, 0}, {1, 2, 1}}}, {1, {{0, 1, 1}, {1, 2, 2}}}}));
}

TEST(Plan, CheckCatchesWhatNoFileCanSay) {
  Plan plan = parse_plan(scatter);
  plan.messages[0].routes[0].hops[0].to = 5;
  EXPECT_TRUE(refuses([&] { check_plan(plan); }, "passes rank 5"));
  plan.messages.pop_back();
  EXPECT_TRUE(refuses([&] { check_plan(plan); }, "each of the 2 messages"));
}

TEST(Plan, RelayMemoryIsReusedBetweenSteps) {
  Plan plan = parse_plan(scatter);
  plan.messages[1].routes[0].hops = {{1, 0, 3}, {0, 2, 4}};
  const std::vector<Relay> result = relays(plan, std::vector<double>{100, 6});
  EXPECT_EQ(result[0].routes, 2);
  EXPECT_DOUBLE_EQ(result[0].total, 6);
  EXPECT_DOUBLE_EQ(result[0].step_peak, 4);
  EXPECT_EQ(result[1].routes + result[2].routes, 0);
}

Traffic parse_alltoall(std::string_view text) { return parse_traffic(text, unrouted_plan(Collective::alltoall, 3, 0)); }

TEST(Traffic, ReadsTablesAsProgramsWriteThem) {
  for (const char* text :
       {"9 1 2\n3 9 4\n5 6.5 9", "# tokens\r\n9,1,2\r\n3,9,4\r\n\r\n5,6.5e0,9 # last\r\n",
        "from;GPU0;GPU1;GPU2\nGPU0;9;1;2\nGPU1;3;9;4\nGPU2;5;6.5;9\n", "[\n [9, 1,\n 2], [3, 9, 4],\n [5, 6.5, 9]]",
        "[[9. 1. 2.]\n [3. 9. 4.]\n [5. 6.5 9.]]", ",0,1,2\n0,9,1.000,2\n1,3,9,4\n2,5,6.5,9\n"}) {
    EXPECT_EQ(parse_alltoall(text), (Traffic{1, 2, 3, 4, 5, 6.5})) << text;
  }
}

TEST(Traffic, OtherCollectivesTakeOneNumberForEachRank) {
  EXPECT_EQ(parse_traffic("1 2 3", unrouted_plan(Collective::scatter, 3, 1)), (Traffic{1, 3}));
  EXPECT_EQ(parse_traffic("1\n2\n3", unrouted_plan(Collective::gather, 3, 0)), (Traffic{2, 3}));
  EXPECT_EQ(parse_traffic("1,2,3", unrouted_plan(Collective::allgather, 3, 0)), (Traffic{1, 2, 3}));
  EXPECT_TRUE(refuses([] { parse_traffic("1 2", unrouted_plan(Collective::broadcast, 2, 0)); }, "one message"));
}

TEST(Traffic, RefusesWithTheLine) {
  expect_refusals("0;1;2\n3;0;4\n5;6;0\n", parse_alltoall,
                  {{"3;0;4", "3;0", "line 2: found 2 numbers (3 0); expected a table of 3 by 3"},
                   {"5;6;0\n", "", "lines 1 to 2 hold 2 rows of numbers; expected 3"},
                   {"0;1;2", "r0;r2;r1\n0;1;2", "line 1: \"r2\" is where rank 1 should be"},
                   {"3;0;4", "r2;3;0;4", "line 2: \"r2\" is where rank 1 should be"},
                   {"3;0;4", "r1;n/a;0;4", "line 2: \"n/a\" is no size"},
                   {"6", "-6", "line 3: \"-6\" is no size"},
                   {"6", "nan", "line 3: \"nan\" is no size"},
                   {"6", "6.500", "line 3: the point in \"6.500\" may group thousands"},
                   {"6", "6,5", "line 3: \"6,5\" is no size"}});
}

}  // namespace
}  // namespace tutti::links
