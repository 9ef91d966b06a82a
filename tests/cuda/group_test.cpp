// The GPUs of one process. The oracle is the same call on host memory, which tests/api holds to its meaning.
#include <algorithm>
#include <fstream>
#include <numeric>

#include "../api/error_of.hpp"
#include "emulator/wiring.h"
#include "links/plan_file.hpp"
#include "links/topology.hpp"
#include "planner/planner.hpp"
#include "rig.hpp"
#include "schedule/call.hpp"
#include "tutti/cuda.hpp"
#include "tutti/threads.hpp"

// Only for their types.
int cuMemAllocAsync(std::byte**, std::size_t, CUstream_st*), cuMemFree_v2(std::byte*), cuCtxPushCurrent_v2(void*),
    cuCtxPopCurrent_v2(void**), cuDevicePrimaryCtxRetain(void**, int), cuDevicePrimaryCtxReset_v2(int);

namespace tutti::cuda::test {
namespace {

using enum Collective;

/// One call, for all ranks.
struct Scenario {
  struct Side {
    Bytes in, out, expected;
    std::vector<std::size_t> in_counts, out_counts;
  };

  Scenario(Dice& dice, Collective kind, int ranks, std::size_t elements, bool lossy) : call{kind}, sides(ranks) {
    constexpr Type kTypes[] = {Type::float32, Type::float64, Type::bfloat16, Type::int16};
    call.type = kTypes[dice.below(lossy ? 3 : 4)];
    call.element_bytes = chunking_of(call.type).value_bytes;
    call.root = is_rooted(kind) ? static_cast<Rank>(dice.below(ranks)) : 0;
    if (lossy) call.format = static_cast<Format>(1 + dice.below(5));
    const bool by_sender = kind == gatherv || kind == allgatherv || kind == alltoallv;
    const bool by_receiver = kind == scatterv || kind == reduce_scatter || kind == alltoallv;
    in_place = (kind == alltoall || (reduces(kind) && !deals(kind))) && dice.below(2) == 0;
    const std::uint64_t salt = dice.bits();
    const auto length = [&](Rank from, Rank to) {
      Dice own(mix(mix(salt, by_sender ? from : 0), by_receiver ? to : 0));
      return kind == barrier              ? 0
             : !by_sender && !by_receiver ? elements
             : own.below(4) == 0          ? 0
                                          : own.below(2 * elements);
    };
    const auto values = [&](const std::vector<std::size_t>& counts, bool all) {
      const std::size_t count = all ? std::accumulate(counts.begin(), counts.end(), std::size_t{0}) : counts[0];
      return random_values(dice, call.type, count * call.element_bytes, false);
    };
    for (Rank me = 0; me < ranks; ++me) {
      Side& side = sides[me];
      for (Rank peer = 0; peer < ranks; ++peer) {
        side.in_counts.push_back(length(me, peer));
        side.out_counts.push_back(length(peer, me));
      }
      if (kind != bcast) side.in = values(side.in_counts, deals(kind));
      side.expected = side.out = in_place ? side.in : values(side.out_counts, collects(kind));
    }
  }

  [[nodiscard]] Description on(Rank rank, std::span<const std::byte> in, std::span<std::byte> out) const {
    Description own = call;
    own.in = in_place ? out : in;
    own.out = out;
    own.in_counts = sides[rank].in_counts;
    own.out_counts = sides[rank].out_counts;
    return own;
  }

  Description call;
  bool in_place;
  std::vector<Side> sides;
};

/// Queues all scenarios before it waits for any.
void compare_with_host(DeviceGroup& gpus, std::vector<Scenario> scenarios) {
  run_threads(gpus.size(),
              [&](Communicator& comm) {
                for (Scenario& scenario : scenarios) {
                  Scenario::Side& side = scenario.sides[comm.rank()];
                  comm.submit(scenario.on(comm.rank(), side.in, side.expected));
                }
              },
              {{"compress-inside", "1"}});
  std::vector<Buffer> ins, outs;
  for (const Scenario& scenario : scenarios)
    for (Rank rank = 0; rank < gpus.size(); ++rank) {
      ins.emplace_back(gpu(gpus.device(rank)), scenario.sides[rank].in);
      outs.emplace_back(gpu(gpus.device(rank)), scenario.sides[rank].out);
    }
  for (std::size_t i = 0; i < ins.size(); ++i) {
    const auto rank = static_cast<Rank>(i % gpus.size());
    gpus[rank].submit(scenarios[i / gpus.size()].on(rank, ins[i].as(), outs[i].as()));
  }
  gpus.synchronize();
  for (std::size_t i = 0; i < ins.size(); ++i) {
    const Scenario& scenario = scenarios[i / gpus.size()];
    const Scenario::Side& side = scenario.sides[i % gpus.size()];
    EXPECT_TRUE(outs[i].read() == side.expected && ins[i].read() == side.in)
        << "scenario " << i / gpus.size() << ", " << name_of(scenario.call.collective) << " of "
        << name_of(scenario.call.type) << ", rank " << i % gpus.size() << " of " << gpus.size();
  }
}

std::vector<Scenario> every_collective(std::uint64_t seed, int ranks, std::size_t elements, bool lossy = false) {
  Dice dice(seed);
  std::vector<Scenario> scenarios;
  for (int kind = 0; kind < kCollectives; ++kind)
    if (kind != static_cast<int>(alltoallw))
      scenarios.emplace_back(dice, static_cast<Collective>(kind), ranks, elements, lossy);
  return scenarios;
}

/// Ranks on these of the GPUs that there are, each with a stream of its own.
struct Ranks {
  explicit Ranks(const std::vector<int>& indices, SettingValues settings = {}) {
    std::vector<Placement> placements;
    placements.reserve(indices.size());
    for (const int index : indices)
      placements.emplace_back(gpu(index).ordinal(),
                              streams.emplace_back(gpu(index).make_stream(Ordering::with_default)).get());
    settings.emplace("gpu-pool", "16M");
    gpus = std::make_unique<DeviceGroup>(placements, settings);
  }

  std::vector<std::shared_ptr<CUstream_st>> streams;
  std::unique_ptr<DeviceGroup> gpus;
};

const std::vector<int> kEight = {0, 1, 2, 3, 4, 5, 6, 7};

std::vector<Buffer> zeros(const DeviceGroup& gpus, std::size_t bytes) {
  std::vector<Buffer> buffers;
  buffers.reserve(gpus.size());
  for (Rank rank = 0; rank < gpus.size(); ++rank) buffers.emplace_back(gpu(gpus.device(rank)), Bytes(bytes));
  return buffers;
}

void sum(DeviceGroup& gpus, const std::vector<Buffer>& in, const std::vector<Buffer>& out) {
  for (Rank rank = 0; rank < gpus.size(); ++rank) gpus[rank].allreduce(in[rank].as<float>(), out[rank].as<float>());
}

TEST(DeviceGroup, EveryCollectiveHasTheHostsBits) {
  std::uint64_t seed = 0;
  for (const std::vector<int>& indices : {std::vector{0}, {0, 1}, {0, 0, 0}, {2, 0, 5, 0, 7}, kEight})
    for (const std::size_t elements : {3, 2500}) {
      const auto ranks = static_cast<int>(indices.size());
      compare_with_host(*Ranks(indices).gpus, every_collective(++seed, ranks, elements));
    }
}

TEST(DeviceGroup, SegmentsWrapRoundTheirWindows) {
  std::uint64_t seed = 100;
  for (const char* algorithm : {"allreduce=direct", "allreduce=dpml,reduce=dpml,gather=tree,scatter=tree"}) {
    const SettingValues settings = {{"segment", "1K"}, {"algorithm", algorithm}, {"leaders", "3"}};
    compare_with_host(*Ranks({0, 1, 6}, settings).gpus, every_collective(++seed, 3, 9000));
    DeviceGroup on_one_stream({0, 0, 0, 0}, settings);
    compare_with_host(on_one_stream, every_collective(++seed, 4, 9000));
  }
}

TEST(DeviceGroup, CompressionHasTheHostsBits) {
  compare_with_host(*Ranks({0, 1, 6}).gpus, every_collective(200, 3, 9001, true));
  compare_with_host(*Ranks({0, 3}).gpus, every_collective(201, 2, 9001, true));
  compare_with_host(*Ranks({0, 1, 2, 3}, {{"segment", "4K"}, {"leaders", "4"}}).gpus,
                    every_collective(202, 4, 9001, true));
}

TEST(DeviceGroup, LongMessagesFitASmallPool) {
  Dice dice(300);
  std::vector<Scenario> scenarios;
  for (const Collective kind : {allreduce, allreduce, allreduce, scan, alltoall})
    scenarios.emplace_back(dice, kind, 3, 300000, false);
  compare_with_host(*Ranks({0, 1, 6}, {{"gpu-pool", "1M"}}).gpus, std::move(scenarios));
}

TEST(DeviceGroup, PlannedRoutesHaveTheHostsBits) {
  compare_with_host(*Ranks(kEight, {{"plan-from", "1"}, {"segment", "1K"}}).gpus, every_collective(400, 8, 1500));
  compare_with_host(*Ranks(kEight, {{"plan-from", "1"}}).gpus, every_collective(401, 8, 4500, true));
}

TEST(DeviceGroup, APlanFileIsFollowedOnSharedDevices) {
  const std::string file = testing::TempDir() + "ring" + std::to_string(getpid()) + ".json";
  std::ofstream(file) << links::to_tutti_json(
      planner::make_plan(links::load_topology("ring:4"), {links::Collective::alltoall}, planner::Method::flow).plan);
  const Ranks ranks({0, 5, 0, 5}, {{"plan", file}, {"plan-from", "1"}, {"segment", "1K"}});
  std::remove(file.c_str());
  compare_with_host(*ranks.gpus, every_collective(450, 4, 6000));
  NEEDS_EMULATOR;
  // Ranks 0 and 2 share a device and are not neighbours, so their blocks now cross to the other device too.
  constexpr std::size_t kBlock = 4096;
  const std::vector<Buffer> in = zeros(*ranks.gpus, 4 * kBlock), out = zeros(*ranks.gpus, 4 * kBlock);
  const std::uint64_t before = DRIVER_FUNCTION(emulator_traffic)(0, 5);
  for (Rank rank = 0; rank < 4; ++rank) (*ranks.gpus)[rank].alltoall(in[rank].as(), out[rank].as());
  ranks.gpus->synchronize();
  EXPECT_EQ(DRIVER_FUNCTION(emulator_traffic)(0, 5) - before, 8 * kBlock);
}

TEST(DeviceGroup, CallsAreOrderedWithTheStreamsOtherWork) {
  constexpr std::size_t kCount = 3000, kBytes = kCount * sizeof(float);
  constexpr int kRounds = 6;
  const Ranks ranks({0, 1, 6});
  DeviceGroup& gpus = *ranks.gpus;
  const std::vector<Buffer> in = zeros(gpus, kBytes), out = zeros(gpus, kBytes);
  const auto staged = gpu(0).allocate_pinned(kBytes);
  std::fill_n(reinterpret_cast<float*>(staged->data()), kCount, 1.0F);
  for (int round = 0; round < kRounds; ++round) {
    for (Rank rank = 0; rank < 3; ++rank)
      gpu(gpus.device(rank))
          .transfer({in[rank].data(), round == 0 ? staged->data() : out[rank].data(), kBytes}, gpus.stream(rank));
    sum(gpus, in, out);
  }
  gpus.synchronize();
  const std::vector<float> expected(kCount, 729);
  for (const Buffer& result : out) EXPECT_TRUE(std::ranges::equal(result.read(), std::as_bytes(std::span(expected))));
}

TEST(DeviceGroup, PeersNeverReadAMemoryPool) {
  constexpr std::size_t kBytes = 4000;
  const Ranks ranks({0, 1});
  void* context = nullptr;
  std::byte* pooled = nullptr;
  DRIVER_FUNCTION(cuDevicePrimaryCtxRetain)(&context, 0);
  DRIVER_FUNCTION(cuCtxPushCurrent_v2)(context);
  ASSERT_EQ(DRIVER_FUNCTION(cuMemAllocAsync)(&pooled, kBytes, ranks.gpus->stream(0)), 0);
  ranks.gpus->synchronize();
  Bytes sent(kBytes, std::byte{7});
  gpu(0).copy_rows({pooled, sent.data(), kBytes}, false, thread_stream());
  gpu(0).synchronize(thread_stream());
  const Buffer received(gpu(1), Bytes(kBytes));
  (*ranks.gpus)[0].broadcast(std::span(pooled, kBytes), 0);
  (*ranks.gpus)[1].broadcast(received.as(), 0);
  ranks.gpus->synchronize();
  EXPECT_TRUE(received.read() == sent);
  DRIVER_FUNCTION(cuMemFree_v2)(pooled);
  DRIVER_FUNCTION(cuCtxPopCurrent_v2)(&context);
}

TEST(DeviceGroup, BadCallsAreNamedAndLeaveTheGroupUsable) {
  EXPECT_EQ(error_of([] { DeviceGroup({0, 99}); }).find("there is no GPU 99"), 0);
  EXPECT_EQ(error_of([] { DeviceGroup(std::vector<Placement>()); }), "a group has from 1 to 64 ranks, not 0");
  DeviceGroup gpus({0, 0}, {{"gpu-pool", "1M"}});
  const std::vector<Buffer> in = zeros(gpus, 64), out = zeros(gpus, 64);
  std::vector<float> host(16);
  const auto both = [&](const auto& call) { return error_of([&] { call(0), call(1); }); };
  EXPECT_EQ(both([&](Rank r) { gpus[r].allreduce(in[r].as<float>(), host); }),
            "allreduce: rank 0 is on GPU 0, and its output in host memory");
  EXPECT_EQ(both([&](Rank r) { gpus[2 * r].barrier(); }), "there is no rank 2 in a group of 2");
  EXPECT_EQ(both([&](Rank) { gpus[1].barrier(); }), "rank 1 makes a second call before every rank has made the first");
  EXPECT_EQ(both([&](Rank r) { r == 0 ? gpus[r].barrier() : gpus.synchronize(); }),
            "only 1 of 2 ranks have made the last call");
  EXPECT_EQ(both([&](Rank r) { gpus[r].broadcast(out[r].as(), r); }),
            "ranks disagree: rank 0 is in bcast (root 0, 64 bytes), rank 1 in bcast (root 1, 64 bytes)");
  const std::size_t counts[] = {24, 40};
  EXPECT_EQ(both([&](Rank r) { gpus[r].alltoall(in[r].as(), counts, out[r].as(), counts); }),
            "alltoallv: rank 0 sends 40 bytes to rank 1, which expects 24");
  EXPECT_EQ(both([&](Rank r) { gpus[r].allreduce(out[r].as<long double>()); }),
            "allreduce (sum of long_double, 64 bytes): a GPU has no arithmetic for this type");
  compare_with_host(gpus, every_collective(500, 2, 10));
}

TEST(DeviceGroup, PlansKeepDataOnNvlinksAndLoadThemEvenly) {
  NEEDS_EMULATOR;
  constexpr std::size_t kBlock = 96 << 10;
  const auto traffic = DRIVER_FUNCTION(emulator_traffic);
  const Ranks ranks(kEight, {{"plan-from", "32K"}});
  const std::vector<Buffer> in = zeros(*ranks.gpus, 8 * kBlock), out = zeros(*ranks.gpus, 8 * kBlock);
  std::uint64_t before[kGpus][kGpus];
  for (int pair = 0; pair < kGpus * kGpus; ++pair) before[pair / 8][pair % 8] = traffic(pair / 8, pair % 8);
  for (Rank rank = 0; rank < 8; ++rank) (*ranks.gpus)[rank].alltoall(in[rank].as(), out[rank].as());
  ranks.gpus->synchronize();
  for (int from = 0; from < kGpus; ++from)
    for (int to = 0; to < kGpus; ++to)
      EXPECT_LE(traffic(from, to) - before[from][to], kNvlinks[from][to] * (kBlock * 8 / 3 + 1024)) << from << to;
}

TEST(DeviceGroup, AllreduceIsOneShotThenTwoShotAndNeverAllocatesOrWaits) {
  NEEDS_EMULATOR;
  const auto calls = DRIVER_FUNCTION(emulator_calls);
  const auto traffic = DRIVER_FUNCTION(emulator_traffic);
  const auto slow_calls = [&] {
    return calls("cuMemAlloc_v2") + calls("cuMemHostAlloc") + calls("cuEventCreate") + calls("cuStreamCreate") +
           calls("cuStreamSynchronize") + calls("cuEventQuery");
  };
  for (const bool is_short : {true, false})
    for (const bool shares : {true, false}) {
      const std::size_t bytes = is_short ? 4096 : 640 << 10;
      DeviceGroup gpus(shares ? std::vector<Placement>{0, 0, 0, 0} : std::vector<Placement>{0, 1, 2, 3});
      const std::vector<Buffer> in = zeros(gpus, bytes), out = zeros(gpus, bytes);
      const std::uint64_t slow = slow_calls(), launches = calls("cuLaunchKernel"), events = calls("cuEventRecord"),
                          moved = traffic(1, 0);
      sum(gpus, in, out);
      EXPECT_EQ(slow_calls(), slow);
      EXPECT_EQ(calls("cuLaunchKernel") - launches, (is_short ? 1 : 2) * (shares ? 1 : 4));
      EXPECT_EQ(calls("cuEventRecord") == events, shares);
      EXPECT_EQ(traffic(1, 0) - moved, shares ? 0 : is_short ? bytes : bytes / 2);
      gpus.synchronize();
    }
}

TEST(DeviceGroup, ErrorsNameTheirCallAndNothingLeaks) {
  NEEDS_EMULATOR;
  const std::vector<Buffer> buffers = zeros(DeviceGroup({0, 1}), 4096);
  const std::int64_t resources = DRIVER_FUNCTION(emulator_resources)();
  for (const std::string call : {"cuMemAlloc_v2", "cuEventCreate", "cuModuleLoadData", "cuEventRecord",
                                 "cuLaunchKernel", "cuStreamWaitEvent", "cuStreamSynchronize"}) {
    DRIVER_FUNCTION(emulator_fail)(call.c_str(), 1);
    std::optional<DeviceGroup> gpus;
    const std::string error = error_of([&] {
      sum(gpus.emplace(std::vector<Placement>{0, 1}), buffers, buffers);
      gpus->synchronize();
    });
    EXPECT_EQ(error, call.substr(0, call.find('_')) + " failed with CUDA_ERROR_UNKNOWN: emulated");
    EXPECT_EQ(gpus ? error_of([&] { (*gpus)[0].barrier(); }) : error, error);
    gpus.reset();
    EXPECT_EQ(DRIVER_FUNCTION(emulator_resources)(), resources) << call;
  }
}

// The emulator ends the program if memory is freed twice.
TEST(Allocation, IsNotFreedAgainAfterAReset) {
  NEEDS_EMULATOR;
  const auto plain = gpu(7).allocate(64), pinned = gpu(7).allocate_pinned(64), elsewhere = gpu(6).allocate(64);
  EXPECT_FALSE(plain->is_lost() || pinned->is_lost());
  DRIVER_FUNCTION(cuDevicePrimaryCtxReset_v2)(7);
  const auto successor = gpu(7).allocate(64);
  EXPECT_TRUE(plain->is_lost() && pinned->is_lost());
  EXPECT_FALSE(elsewhere->is_lost() || successor->is_lost());
}

// The emulator ends the program if a stream, an event or a module is used after a reset.
TEST(DeviceGroup, OutlivesAReset) {
  NEEDS_EMULATOR;
  DeviceGroup unused({6, 7}), used({6, 7});
  DRIVER_FUNCTION(cuDevicePrimaryCtxReset_v2)(7);
  EXPECT_EQ(error_of([&] { used[0].barrier(), used[1].barrier(); }),
            "GPU 7 has been reset since the group first used it");
}

TEST(Emulator, CatchesTheHostAndRaces) {
  NEEDS_EMULATOR;
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Buffer from(gpu(0), Bytes(8)), to(gpu(0), Bytes(8));
  EXPECT_DEATH(*static_cast<volatile std::byte*>(to.data()) = std::byte{1}, "");
  const auto race = [&] {
    for (int i = 0; i < 2; ++i)
      gpu(0).transfer({to.data(), from.data(), 8}, gpu(0).make_stream(Ordering::with_default).get());
  };
  EXPECT_DEATH(race(), "two accesses race");
}

}  // namespace
}  // namespace tutti::cuda::test
