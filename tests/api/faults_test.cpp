// Mistakes get an error that names their cause, on every rank that would otherwise wait.
#include <gtest/gtest.h>

#include <semaphore>
#include <thread>

#include "error_of.hpp"
#include "latch.hpp"
#include "trial.hpp"

namespace tutti::test {
namespace {

/// Every rank must learn of it, early and late in a communicator's life, on one node and on several.
void expect_dispute(const std::function<void(Communicator&)>& mistake, std::initializer_list<const char*> parts) {
  for (const auto& [map, calls_before] : {std::pair("0", 0), std::pair("0", 10), std::pair("0,0,1", 10)})
    run_threads(3,
                [&, calls = calls_before](Communicator& comm) {
                  for (int call = 0; call < calls; ++call) comm.barrier();
                  const std::string text = error_of([&] {
                    mistake(comm);
                    comm.barrier();
                  });
                  expect_in(text, parts);
                  expect_in(text, {"ranks disagree", "rank 2"});
                  EXPECT_EQ(error_of([&] { comm.barrier(); }), text);
                },
                {{"node-map", map}});
}

TEST(Disagreement, AboutTheCollective) {
  expect_dispute(
      [](Communicator& comm) {
        std::vector<int> data(100);
        comm.rank() == 2 ? comm.barrier() : comm.broadcast(data, 0);
      },
      {"bcast (root 0, 400 bytes)", "barrier"});
}

TEST(Disagreement, AboutTheRootWithEverybodyWaiting) {
  expect_dispute(
      [](Communicator& comm) {
        std::vector<int> data(1);
        comm.broadcast(data, comm.rank() == 2 ? 0 : 2);
      },
      {"root 0", "root 2"});
}

TEST(Disagreement, AboutTheOperation) {
  expect_dispute(
      [](Communicator& comm) { static_cast<void>(comm.allreduce(1.0, comm.rank() == 2 ? Op::max : Op::sum)); },
      {"sum of float64", "max of float64"});
}

TEST(Disagreement, AboutTheSizeOfAStartedCall) {
  expect_dispute(
      [](Communicator& comm) {
        std::vector<float> data(comm.rank() == 2 ? 1 : 1000000);
        comm.start().allreduce(data).wait();
      },
      {"iallreduce", "4 bytes", "4000000 bytes"});
}

TEST(Disagreement, AboutAShortStartedCall) {
  expect_dispute(
      [](Communicator& comm) {
        std::vector<float> data(comm.rank() == 2 ? 1 : 2);
        comm.start().allreduce(data).wait();
      },
      {"iallreduce", "4 bytes", "8 bytes"});
}

TEST(Disagreement, AmongRanksThatOnlyEverSend) {
  for (const bool blocks : {true, false})
    run_threads(2, [&](Communicator& comm) {
      for (int call = 0; call < 10; ++call) comm.barrier();
      std::array data = {0};
      expect_in(error_of([&] {
                  for (;;)
                    blocks ? comm.broadcast(data, comm.rank()) : comm.start().broadcast(data, comm.rank()).wait();
                }),
                {"ranks disagree", "root 0", "root 1"});
    });
}

TEST(Disagreement, LongBeforeTheCallThatTheRootHasRunOnTo) {
  for (const bool blocks : {true, false}) {
    Latch sent(1);
    run_threads(2, [&](Communicator& comm) {
      for (int call = 0; call < 10; ++call) comm.barrier();
      if (comm.rank() == 1) sent.wait();
      expect_in(error_of([&] {
                  for (int call = 0; call < 120; ++call) {
                    std::vector<int> data(call == 5 && comm.rank() == 1 ? 2 : 1);
                    blocks ? comm.broadcast(data, 0) : comm.start().broadcast(data, 0).wait();
                  }
                  sent.count_down();
                  comm.barrier();
                }),
                {"ranks disagree", "4 bytes", "8 bytes"});
    });
  }
}

TEST(Faults, FailedCommunicatorsGiveBackTheSlotsThatNobodyRead) {
  constexpr int kRounds = 40;  // The payloads of half of them are more than a rank's slots.
  std::counting_semaphore<> sent(0);
  run_threads(2, [&](Communicator& world) {
    std::vector<char> data(60000);
    for (int round = 0; round < kRounds; ++round) {
      Communicator comm = world.duplicate();
      for (int call = 0; call < 3; ++call) comm.barrier();
      if (comm.rank() == 1) sent.acquire(), comm.abort();
      if (comm.rank() == 1) continue;
      // Without slots, these would wait for their reader.
      for (int call = 0; call < 3; ++call)
        round % 2 == 0 ? comm.broadcast(data, 0) : comm.start().broadcast(data, 0).wait();
      sent.release();
      expect_in(error_of([&] { comm.barrier(); }), {"rank 1"});
    }
  });
}

TEST(Disagreement, AboutWhetherItBlocks) {
  expect_dispute([](Communicator& comm) { comm.rank() == 2 ? comm.start().barrier().wait() : comm.barrier(); },
                 {"ibarrier"});
}

TEST(Disagreement, AboutOneBlocksLength) {
  for (const auto& [sent, expected] : {std::pair(3, 5), std::pair(0, 100000), std::pair(100000, 0)})
    expect_dispute(
        [sent = sent, expected = expected](Communicator& comm) {
          const std::vector<std::size_t> counts = {1, 1, static_cast<std::size_t>(expected)};
          std::vector<char> in(comm.rank() == 2 ? sent : 1), out(2 + expected);
          comm.gather(in, out, counts, 0);
          // Data that nobody expects is found when the root next looks at its messages, which a short call need not do.
          std::vector<char> long_call(1 << 20);
          comm.allreduce(long_call, Op::max);
        },
        {"gatherv"});
}

TEST(Faults, ACallbackRunsWhenAnotherCallFindsTheFault) {
  std::binary_semaphore sent(0);
  std::counting_semaphore<> called(0);
  run_threads(3, [&](Communicator& comm) {
    std::vector<int> data(10);
    if (comm.rank() == 2) return called.acquire();
    Request first = comm.start().barrier();
    if (comm.rank() == 1) {
      const Request second = comm.start().broadcast(data, 1);
      sent.release();
      return called.acquire();
    }
    first.then([&] {
      EXPECT_TRUE(first.has_failed());
      called.release(3);
    });
    sent.acquire();
    EXPECT_FALSE(comm.probe());  // Takes in rank 1's message.
    expect_in(error_of([&] { comm.barrier(); }), {"ranks disagree"});
    called.acquire();
  });
}

TEST(Faults, AnElementWithoutBytesIsRefused) {
  run_threads(1, [](Communicator& comm) {
    expect_in(error_of([&] { comm.submit({.collective = Collective::alltoall, .element_bytes = 0}); }), {"no bytes"});
  });
}

TEST(Faults, AnExceptionInOneThreadEndsAll) {
  for (const char* map : {"0", "0,1,2"})
    EXPECT_THROW(run_threads(3,
                             [](Communicator& comm) {
                               if (comm.rank() == 1) throw std::range_error("mine");
                               comm.barrier();
                             },
                             {{"node-map", map}}),
                 std::range_error);
}

TEST(Faults, ARankThatHasLeftEndsTheWait) {
  expect_in(error_of([] { run_threads(2, [](Communicator& comm) { comm.rank() == 0 ? comm.barrier() : void(); }); }),
            {"rank 1 has died or left", "barrier"});
}

TEST(Faults, ATimeoutNamesTheRanksThatNeverArrived) {
  for (const char* map : {"0", "0,0,1,1,2"}) {
    Latch timed_out(3);
    run_threads(5,
                [&](Communicator& comm) {
                  if (comm.rank() == 1 || comm.rank() == 3) return timed_out.wait();
                  expect_in(error_of([&] { static_cast<void>(comm.allreduce(1)); }),
                            {"timed out in allreduce", "ranks 1, 3 never arrived"});
                  timed_out.count_down();
                },
                {{"node-map", map}, {"timeout", "0.05"}});
  }
}

// Every rank that has come has a send with several readers, which it is nudged to retry.
TEST(Faults, ATimeoutEndsALongCallToo) {
  Latch timed_out(3);
  run_threads(4,
              [&](Communicator& comm) {
                if (comm.rank() == 3) return timed_out.wait();
                std::vector<float> data(1 << 18);
                expect_in(error_of([&] { comm.allreduce(data); }), {"rank 3 never arrived"});
                timed_out.count_down();
              },
              {{"timeout", "0.05"}, {"leaders", "4"}, {"algorithm", "allreduce=dpml"}});
}

TEST(Faults, ATimeoutEndsCallsThatAreAwaitedAtOnce) {
  for (const int calls_before : {0, 5}) {
    Latch timed_out(1);
    run_threads(2,
                [&](Communicator& comm) {
                  for (int call = 0; call < calls_before; ++call) comm.barrier();
                  if (comm.rank() == 1) return timed_out.wait();
                  Request first = comm.start().barrier(), second = comm.start().barrier();
                  expect_in(error_of([&] {
                              while (!first.test() && !second.test()) continue;
                            }),
                            {"rank 1 never arrived"});
                  timed_out.count_down();
                },
                {{"timeout", "0.05"}});
  }
}

TEST(Faults, ASenderNoticesThatAFullInboxWillNeverEmpty) {
  for (const bool leaves : {false, true}) {
    Latch sent(1), over(1);
    run_threads(2,
                [&](Communicator& comm) {
                  if (comm.rank() == 1) return leaves ? sent.wait() : over.wait();
                  std::array data = {0};
                  std::vector<Request> requests(300);  // More than an inbox holds.
                  for (Request& request : requests) request = comm.start().broadcast(data, 0);
                  sent.count_down();
                  expect_in(error_of([&] { requests.back().wait(); }),
                            {leaves ? "rank 1 has died or left" : "rank 1 never arrived"});
                  over.count_down();
                },
                {{"algorithm", "bcast=tree"}, {"timeout", leaves ? "0" : "0.1"}});
  }
}

TEST(Faults, ALongQueueThatKeepsMovingDoesNotTimeOut) {
  run_threads(2,
              [](Communicator& comm) {
                std::vector<int> values(40, comm.rank());
                std::vector<Request> requests;
                for (int& value : values) {
                  if (comm.rank() == 1) std::this_thread::sleep_for(std::chrono::milliseconds(40));
                  requests.push_back(comm.start().broadcast(std::span(&value, 1), 1));
                }
                requests.back().wait();
                EXPECT_EQ(values.back(), 1);
              },
              {{"timeout", "0.5"}});
}

TEST(Faults, EveryRankOfALargeCommunicatorHearsOfADisagreement) {
  run_threads(40, [](Communicator& comm) {
    expect_in(error_of([&] { static_cast<void>(comm.allreduce(1, comm.rank() == 7 ? Op::max : Op::sum)); }),
              {"ranks disagree", "rank 7"});
  });
}

TEST(Faults, BadArgumentsAreRefusedAndHarmNothing) {
  run_threads(2, [](Communicator& comm) {
    std::vector<float> three(3), four(4);
    expect_in(error_of([&] { comm.allreduce(three, four); }), {"allreduce: the output has 4 elements and must have 3"});
    expect_in(error_of([&] { comm.alltoall(three, three); }), {"has 3 elements and must have 2"});
    expect_in(error_of([&] { comm.broadcast(three, 2); }), {"the root is 2 in a communicator of 2 ranks"});
    expect_in(error_of([&] { comm.allreduce(three, Op::bit_or); }), {"bit_or is not defined on float32"});
    expect_in(error_of([&] { comm.allgather(std::span(four).subspan(1, 2), four); }), {"overlap"});
    expect_in(error_of([&] { comm.allgather(three, four, std::vector<std::size_t>{3, SIZE_MAX}); }),
              {"counts add up to more"});
    expect_in(error_of([&] { comm.start().barrier().start(); }), {"persistent"});
    EXPECT_EQ(comm.allreduce(1), 2);
  });
  expect_in(error_of([] { run_threads(2, [](Communicator&) {}, {{"timeuot", "1"}}); }), {"did you mean 'timeout'"});
}

}  // namespace
}  // namespace tutti::test
