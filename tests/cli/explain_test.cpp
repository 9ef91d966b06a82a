#include "cli/explain.hpp"

#include <gmock/gmock.h>

#include <sstream>

#include "../topology/links/refusal.hpp"
#include "communicator/group.hpp"

namespace tutti::cli {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string explained(const ExplainOptions& options, const std::map<std::string, std::string>& given = {}) {
  Settings settings;
  for (const auto& [name, value] : given) settings.set(name, value);
  std::ostringstream text;
  explain(options, settings, text);
  return text.str();
}

TEST(Explain, ChecksEveryAlgorithmOnEachOfItsCollectives) {
  for (const Algorithm& algorithm : algorithms())
    for (const Collective collective : algorithm.collectives)
      for (const char* bytes : {"1", "3M"}) {
        const std::string name(name_of(collective)), forced = name + "=" + std::string(algorithm.name);
        const Rank root = is_rooted(collective) ? 7 : 0;
        EXPECT_THAT(explained({.collective = name,
                               .bytes = bytes,
                               .nodes = 3,
                               .ranks_per_node = 4,
                               .sockets_per_node = 2,
                               .root = root,
                               .check = true},
                              {{"algorithm", forced}}),
                    HasSubstr("Checked 12 schedules"))
            << forced;
      }
}

TEST(Explain, PrintsTheScheduleThatAJobWouldRun) {
  const std::vector<Place> places = {{0, 0, 0}, {0, 0, 0}, {1, 0, 0}, {1, 0, 0}, {2, 0, 0}, {2, 0, 0}};
  CostModel model;
  model.caches = Surroundings().caches;
  Group group({0, 1, 2, 3, 4, 5}, 3, places);
  for (std::uint64_t bytes = 4; bytes < 1 << 22; bytes += bytes / 40 * 4 + 4) {
    const Call call = {.signature = {.bytes = bytes, .collective = Collective::allreduce, .type = Type::float32},
                       .reduction = find_reduction(Type::float32, Op::sum)};
    ASSERT_THAT(explained({.collective = "allreduce", .bytes = std::to_string(bytes), .nodes = 3, .rank = 3}),
                HasSubstr("Rank 3 has " + print(group.program(call, model, {})->schedule, 40)));
  }
}

TEST(Explain, HonoursTheSettings) {
  const ExplainOptions call = {.collective = "allreduce", .bytes = "4M", .nodes = 8, .ranks_per_node = 8};
  EXPECT_THAT(explained(call, {{"algorithm", "allreduce=dpml"}, {"leaders", "3"}, {"network-shape", "4-nomial"}}),
              HasSubstr("Choice: dpml, 3 leaders, 4-nomial across nodes"));
  EXPECT_THAT(explained(call, {{"segment", "1K"}}), HasSubstr("segments of 1024 bytes"));
  EXPECT_THAT(explained(call, {{"node-map", "0,1"}}), HasSubstr("64 ranks over 2 nodes"));
  EXPECT_THAT(explained(call, {{"disable", "all"}}), HasSubstr("to the host MPI"));
  EXPECT_THAT(explained(call), Not(HasSubstr("to the host MPI")));
}

TEST(Explain, ShowsACompressedCallAsItWouldRun) {
  for (const char* name : {"allreduce", "reduce_scatter", "allgatherv", "alltoallv"}) {
    ExplainOptions call = {.collective = name, .nodes = 3, .check = true};
    EXPECT_THAT(explained(call, {{"compress", "bf16"}}), AllOf(HasSubstr("sent as bf16"), HasSubstr("Checked 6")));
    call.nodes = 1;
    EXPECT_THAT(explained(call, {{"compress", "bf16"}}), Not(HasSubstr("bf16")));
  }
}

TEST(Explain, SaysWhenGivingUpACorePays) {
  const ExplainOptions sum = {.collective = "allreduce", .bytes = "8", .nodes = 20, .ranks_per_node = 32};
  EXPECT_THAT(explained(sum), AllOf(HasSubstr("1 of a node's 32 cores"), HasSubstr("3.2% longer"),
                                    HasSubstr("it pays if a rank computes for")));
  EXPECT_THAT(explained(sum, {{"offload-cores", "16"}}), HasSubstr("100.0% longer"));
  EXPECT_THAT(explained(sum, {{"offload-cores", "32"}}), HasSubstr("leaves none"));
  EXPECT_THAT(explained({.collective = "alltoall", .bytes = "4M", .nodes = 8, .ranks_per_node = 8}),
              HasSubstr("does not pay"));
}

TEST(Explain, ListsEachAlgorithmEvenWithNoRivals) {
  const std::string text = explained({.collective = "allreduce", .nodes = 8, .ranks_per_node = 8, .rivals = 0});
  for (const char* part : {"  dpml", "  doubling", "  tree", "more; --rivals"}) EXPECT_THAT(text, HasSubstr(part));
}

TEST(Explain, RefusesWhatMakesNoSense) {
  const std::pair<ExplainOptions, const char*> cases[] = {
      {{.collective = "alreduce"}, "did you mean 'allreduce'"},
      {{.collective = "bcast", .bytes = "0"}, "from 1 byte to 64G"},
      {{.collective = "bcast", .bytes = "1T"}, "from 1 byte to 64G"},
      {{.collective = "bcast", .nodes = 2'000'000'000, .ranks_per_node = 4}, "8000000000 ranks"},
      {{.collective = "bcast", .ranks_per_node = 5000}, "up to 1024"},
      {{.collective = "bcast", .nodes = 4096, .check = true}, "--check takes up to 4096"},
      {{.collective = "bcast", .sockets_per_node = 3}, "more sockets"},
      {{.collective = "bcast", .root = 2}, "--root is 2"},
      {{.collective = "bcast", .rank = 2}, "--rank is 2"},
      {{.collective = "allreduce", .root = 1}, "has no root"},
      {{.collective = "allreduce", .type = "real"}, "choose from int8"},
      {{.collective = "allreduce", .op = "bit_or"}, "not defined on float32"}};
  for (const auto& refusal : cases) EXPECT_TRUE(links::refuses([&] { explained(refusal.first); }, refusal.second));
}

}  // namespace
}  // namespace tutti::cli
