// Ranks are threads, on pretended hosts that UCX joins over the loopback device.
#include <gtest/gtest.h>

#include <barrier>
#include <thread>

#include "trial.hpp"

namespace tutti::test {
namespace {

void run_over_ucx(int size, const char* map, const std::function<void(Communicator&)>& body) {
  setenv("UCX_NET_DEVICES", "lo", 1);
  std::vector<std::string> parts(size);
  std::barrier meeting(size);
  std::vector<std::jthread> threads;
  threads.reserve(size);
  for (Rank rank = 0; rank < size; ++rank)
    threads.emplace_back([&, rank] {
      const auto allgather = [&](const std::string& own) {
        parts[rank] = own;
        meeting.arrive_and_wait();
        std::vector<std::string> all = parts;
        meeting.arrive_and_wait();
        return all;
      };
      EXPECT_EQ(error_of([&] {
                  Communicator comm = from_allgather(rank, size, allgather, {{"node-map", map}});
                  body(comm);
                }),
                "no error");
    });
}

TEST(Ucx, CarriesEveryCollective) {
  run_over_ucx(4, "0,1,1,2", [](Communicator& comm) {
    for (std::uint64_t seed = 0; seed < 90; ++seed) Trial(comm, seed, 100'000).run(static_cast<Manner>(seed % 3));
  });
}

TEST(Ucx, DeliversWhatARankSentBeforeItLeft) {
  run_over_ucx(2, "0,1", [](Communicator& comm) {
    std::vector<int> data(1'000'000, comm.rank());
    comm.broadcast(data, 1);
    EXPECT_EQ(data, std::vector<int>(1'000'000, 1));
    if (comm.rank() == 0) expect_in(error_of([&] { comm.receive(data, 1); }), {"rank 1 has died or left"});
  });
}

}  // namespace
}  // namespace tutti::test
