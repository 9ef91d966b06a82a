// Every collective against an independent reference, with ranks as threads.
#include <gtest/gtest.h>

#include <thread>

#include "algorithms/algorithm.hpp"
#include "topology/surroundings.hpp"
#include "trial.hpp"

namespace tutti::test {
namespace {

void try_many(int ranks, const SettingValues& settings, int trials, std::size_t most_elements) {
  run_threads(
      ranks,
      [&](Communicator& comm) {
        for (int seed = 0; seed < trials; ++seed)
          Trial(comm, 1000 * ranks + seed, most_elements)
              .run(seed % 5 < 3 ? Manner::blocking : static_cast<Manner>(seed % 5 - 2));
      },
      settings);
}

TEST(Collectives, AreRightAtEveryRankCount) {
  for (int ranks = 1; ranks <= 8; ++ranks) try_many(ranks, {}, 170, 200000 / ranks);
}

TEST(Collectives, AreRightOnEveryLayout) {
  for (const char* map : kNodeMaps) try_many(7, {{"node-map", map}}, 100, 30000);
}

TEST(Collectives, AreRightInManyShortSegments) {
  for (const char* map : kNodeMaps) try_many(5, {{"node-map", map}, {"segment", "256"}}, 60, 8000);
}

TEST(Collectives, AreRightThroughTheShortPathsTree) {
  try_many(9, {{"node-map", kNodeMaps[1]}, {"node-shapes", "2-nomial"}}, 300, 600);
  try_many(2, {{"node-shapes", "2-nomial"}}, 3000, 8);
}

TEST(Collectives, AreRightBeyondTheCaches) {
  const std::size_t elements = Surroundings().caches.level3 / sizeof(std::uint32_t) + 1001;
  if (elements > 1 << 24) GTEST_SKIP() << "the last-level cache is too large";
  run_threads(2, [&](Communicator& comm) {
    for (const Collective kind : {Collective::bcast, Collective::gather})
      Trial(comm, 1, elements, kind).run(Manner::blocking);
  });
}

// Enough calls of each size that every way to store is tried, on every part of each sheet.
TEST(Collectives, AreRightHoweverShortPayloadsAreStored) {
  for (const int ranks : {2, 3})
    run_threads(ranks, [](Communicator& comm) {
      for (const std::size_t elements : {13, 64, 65, 250, 2049})
        for (std::uint64_t seed = 0; seed < 300; ++seed)
          Trial(comm, seed, elements, static_cast<Collective>(seed % kCollectives))
              .run(seed < 150 ? Manner::blocking : Manner::started);
    });
}

TEST(Collectives, AreRightWithEveryAlgorithm) {
  for (const Algorithm& algorithm : algorithms())
    for (const Collective kind : algorithm.collectives)
      for (const char* map : {kNodeMaps[1], kNodeMaps[4]})
        run_threads(6,
                    [&](Communicator& comm) {
                      for (const std::size_t elements : {1, 300, 9000})
                        Trial(comm, elements, elements, kind).run(Manner::blocking);
                    },
                    {{"algorithm", std::string(name_of(kind)) + "=" + std::string(algorithm.name)},
                     {"node-map", map},
                     {"leaders", "2"},
                     {"segment", "1K"}});
}

TEST(Collectives, AlltoallvIsRightAsItsBlocksMoveInAndOutOfCells) {
  for (const char* map : {kNodeMaps[2], kNodeMaps[4]})
    run_threads(7,
                [](Communicator& comm) {
                  std::uint64_t seed = 0;
                  for (const std::size_t elements : {3, 40, 5000, 2, 0, 9})
                    for (int call = 0; call < 12; ++call)
                      Trial(comm, ++seed, elements, Collective::alltoallv).run(Manner::blocking);
                },
                {{"node-map", map}});
}

TEST(Communicators, SplitByColourAndKey) {
  run_threads(6, [](Communicator& comm) {
    Communicator half = comm.split(comm.rank() % 2, -comm.rank());
    std::vector<Rank> members(3);
    half.allgather(std::array{comm.rank()}, members);
    EXPECT_EQ(members, (comm.rank() % 2 == 0 ? std::vector{4, 2, 0} : std::vector{5, 3, 1}));
    EXPECT_EQ(half.duplicate().allreduce(comm.rank(), Op::max), members[0]);
  });
}

TEST(Communicators, OutliveTheirParentsAndAreOutlivedByRequests) {
  run_threads(3, [](Communicator& comm) {
    std::vector<int> data(100000, comm.rank());
    Request sum = comm.duplicate().duplicate().start().allreduce(data);
    sum.wait();
    EXPECT_EQ(data, std::vector(data.size(), 3));
  });
}

TEST(Communicators, ManyAreUsedInTurnAndComeAndGo) {
  run_threads(3, [](Communicator& comm) {
    std::vector<Communicator> many;
    many.reserve(40);
    for (int i = 0; i < 40; ++i) many.push_back(comm.duplicate());
    for (std::uint64_t seed = 0; seed < 1500; ++seed) {
      Communicator& one = many[seed * 7 % many.size()];
      Trial(one, seed, 2000).run(Manner::blocking);
      if (seed % 23 == 0) one = comm.duplicate();
    }
  });
}

TEST(ThreadGroup, TakesTheProgramsOwnThreads) {
  ThreadGroup group(2);
  std::optional<Communicator> theirs;
  std::jthread other([&] { EXPECT_EQ(theirs.emplace(group.join(1)).allreduce(2.5), 4.0); });
  EXPECT_EQ(group.join(0).allreduce(1.5), 4.0);
  other.join();
  EXPECT_THROW(static_cast<void>(group.join(1)), Error);
}

}  // namespace
}  // namespace tutti::test
