// Sends, receives and aborts.
#include <gtest/gtest.h>

#include <numeric>
#include <semaphore>
#include <set>
#include <thread>

#include "trial.hpp"

namespace tutti::test {
namespace {

std::vector<int> payload(Rank from, int tag, int number, std::size_t length) {
  std::vector<int> data(length);
  std::ranges::iota(data, from * 1000 + tag * 100 + number);
  return data;
}

TEST(Messages, MatchByTagAndThenInOrder) {
  constexpr std::size_t kLengths[] = {1, 100'000, 0, 900, 20'000};
  for (const char* map : {"0", "0,0,1"})
    run_threads(3,
                [&](Communicator& comm) {
                  const Rank next = (comm.rank() + 1) % 3, previous = (comm.rank() + 2) % 3;
                  std::vector<std::vector<int>> sent;
                  std::vector<Request> sends;
                  for (const int tag : {0, 1})
                    for (int number = 0; number < 5; ++number)
                      sends.push_back(comm.start_send(
                          sent.emplace_back(payload(comm.rank(), tag, number, kLengths[number])), next, tag));
                  EXPECT_EQ(comm.allreduce(1), 3);
                  for (const int tag : {1, 0})
                    for (int number = 0; number < 5; ++number) {
                      std::vector<int> got(kLengths[number]);
                      comm.receive(got, previous, tag);
                      EXPECT_EQ(got, payload(previous, tag, number, kLengths[number]));
                    }
                },
                {{"node-map", map}});
}

TEST(Messages, AreSeenByProbesHoweverLong) {
  for (const std::size_t length : {1, 100'000})
    run_threads(3,
                [&](Communicator& comm) {
                  EXPECT_EQ(comm.probe(8), std::nullopt);
                  std::vector<int> data = payload(comm.rank(), 7, 0, length);
                  if (comm.rank() != 0) return comm.send(data, 0, 7);
                  for (std::set<Rank> senders; senders.size() < 2; std::this_thread::yield())
                    if (const std::optional<Rank> sender = comm.probe(7)) {
                      ASSERT_TRUE(senders.insert(*sender).second);
                      comm.receive(data, *sender, 7);
                      EXPECT_EQ(data, payload(*sender, 7, 0, length));
                    }
                },
                {{"node-map", "0,0,1"}});
}

TEST(Messages, ThatFailNameTheirRanksAndSpareTheCommunicator) {
  run_threads(3, [](Communicator& comm) {
    std::vector<int> data(comm.rank());
    if (comm.rank() == 2) comm.send(data, 1, 4);
    if (comm.rank() == 1) {
      EXPECT_EQ(error_of([&] { comm.receive(data, 2, 4); }),
                "the message from rank 2 to rank 1 with tag 4 failed: 8 bytes are sent and 4 expected");
      Request unwanted = comm.start_receive(data, 2);
      unwanted.abort();
      expect_in(error_of([&] { unwanted.wait(); }), {"rank 1 has aborted"});
      expect_in(error_of([&] { comm.send(data, 1); }), {"rank 1 of 3", "with rank 1"});
      expect_in(error_of([&] { comm.receive(data, 3); }), {"with rank 3"});
    }
    EXPECT_EQ(comm.allreduce(1), 3);
  });
}

TEST(Abort, EndsTheCallsOfEveryRank) {
  run_threads(3,
              [](Communicator& comm) {
                if (comm.rank() == 1) comm.abort();
                EXPECT_EQ(error_of([&] { comm.barrier(); }), "rank 1 has aborted this communicator");
              },
              {{"node-map", "0,0,1"}});
}

TEST(Abort, EndsPersistentCallsToo) {
  for (const bool by_request : {false, true}) {
    std::binary_semaphore has_ended(0);
    run_threads(2, [&](Communicator& comm) {
      std::vector<int> data(10);
      Request first = comm.persistent().allreduce(data), second = comm.persistent().allreduce(data);
      const auto expect_aborted = [](const auto& call) { expect_in(error_of(call), {"rank 1 has aborted"}); };
      if (comm.rank() == 0) {
        comm.send(data, 1);
        expect_aborted([&] { first.start(), first.wait(); });
        has_ended.release();
      } else {
        // Rank 0 has then made both.
        comm.receive(data, 0);
        by_request ? (second.start(), second.abort()) : comm.abort();
        has_ended.acquire();
      }
      expect_aborted([&] { first.start(); });
      expect_aborted([&] { comm.barrier(); });
    });
  }
}

}  // namespace
}  // namespace tutti::test
