// Long blocks that readers take from their senders' memory, and the ways in which that can fail.
#include <gtest/gtest.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include <algorithm>
#include <cerrno>
#include <numeric>

#include "latch.hpp"
#include "trial.hpp"

namespace tutti::test {
namespace {

using enum Collective;

constexpr std::size_t kLongBlock = 70001;
const SettingValues kAlways = {{"single-copy", "on"}};

void try_long_blocks(Communicator& comm, std::size_t elements) {
  std::uint64_t seed = 0;
  for (const Collective kind : {scatter, scatterv, allgather, allgatherv, alltoall, alltoallv})
    for (const Manner manner : {Manner::blocking, Manner::started, Manner::persistent})
      Trial(comm, ++seed, elements, kind).run(manner);
}

/// As a container may, for the calling thread and those that it starts. An emulator has no such call to forbid.
void forbid_reads() {
  sock_filter filter[] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                          BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                          BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
  const sock_fprog program = {std::size(filter), filter};
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program);
  ASSERT_EQ(process_vm_readv(getpid(), nullptr, 0, nullptr, 0, 0), -1);
}

TEST(Offers, GiveRightResults) {
  run_threads(2, [](Communicator& comm) { try_long_blocks(comm, 300001); }, kAlways);
  run_threads(3, [](Communicator& comm) { try_long_blocks(comm, kLongBlock); }, kAlways);
}

TEST(Offers, GoThroughSlotsToARankThatMayNotReadThem) {
  run_threads(
      3,
      [](Communicator& comm) {
        if (comm.rank() == 1) forbid_reads();
        try_long_blocks(comm, kLongBlock);
      },
      kAlways);
}

// The processor reads a page that is only writable, but the kernel will not read it for another process.
TEST(Offers, GoOnThroughSlotsWhereTheKernelCannotReachThem) {
  constexpr std::size_t kBytes = 3 << 20, kCount = kBytes / sizeof(int), kHidden = 64 << 10;
  run_threads(
      2,
      [](Communicator& comm) {
        void* memory = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        const std::span in(static_cast<int*>(memory), kCount);
        std::ranges::iota(in, comm.rank() * static_cast<int>(kCount));
        ASSERT_EQ(mprotect(&in[kCount / 2], kHidden, PROT_WRITE), 0);
        std::vector<int> out(2 * kCount), expected(2 * kCount);
        std::ranges::iota(expected, 0);
        comm.allgather(in, out);
        EXPECT_TRUE(out == expected);
        munmap(memory, kBytes);
      },
      kAlways);
}

TEST(Offers, AreNotTakenOnceTheirSenderHasGivenUp) {
  Latch reused(1), over(2);
  run_threads(
      3,
      [&](Communicator& comm) {
        std::vector<int> in(3 * kLongBlock, 1), out(kLongBlock);
        if (comm.rank() == 0) {
          Request request = comm.start().scatter(in, out, 0);
          request.abort();
          EXPECT_THROW(request.wait(), Error);
          std::ranges::fill(in, 2);
          reused.count_down();
          return over.wait();
        }
        reused.wait();
        expect_in(error_of([&] { comm.start().scatter(in, out, 0).wait(); }), {"rank 0", "abort"});
        over.count_down();
      },
      kAlways);
}

// A probe takes in notes and runs no step, so it may end a call whose sends are still queued.
TEST(Offers, MayBeAnsweredDuringAProbe) {
  run_threads(
      2,
      [](Communicator& comm) {
        const bool sends = comm.rank() == 0;
        const std::vector<std::size_t> sent = {0, sends ? kLongBlock : 0}, received = {sends ? 0 : kLongBlock, 0};
        for (int call = 0; call < 100; ++call) {
          std::vector<int> in(sent[1], call), out(received[0]);
          // After a wait at once, the next start does not wake the helper.
          comm.start().alltoall(in, sent, out, received).wait();
          Request request = comm.start().alltoall(in, sent, out, received);
          for (int probes = 0; sends && probes < 3000; ++probes) ASSERT_FALSE(comm.probe());
          request.wait();
          EXPECT_TRUE(out == std::vector(out.size(), call));
        }
      },
      kAlways);
}

TEST(Offers, OfAnotherLengthAreAnError) {
  for (const std::size_t expected : {std::size_t{0}, kLongBlock + 1})
    run_threads(
        2,
        [&](Communicator& comm) {
          const std::vector<std::size_t> sent = {0, comm.rank() == 0 ? kLongBlock : 0},
                                         received = {comm.rank() == 1 ? expected : 0, 0};
          std::vector<int> in(sent[1]), out(received[0]);
          expect_in(error_of([&] {
                      comm.alltoall(in, sent, out, received);
                      comm.barrier();
                    }),
                    {"280004 bytes"});
        },
        kAlways);
}

TEST(Offers, ComeAndGoAsTheyAreTried) {
  run_threads(2, [](Communicator& comm) {
    for (std::uint64_t seed = 0; seed < 40; ++seed) Trial(comm, seed, 33000, alltoall).run(Manner::blocking);
  });
}

}  // namespace
}  // namespace tutti::test
