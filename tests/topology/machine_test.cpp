#include "topology/machine.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <format>
#include <fstream>

#include "topology/surroundings.hpp"

namespace tutti {
namespace {

class SystemFiles : public testing::Test {
 protected:
  void SetUp() override {
    std::string name = testing::TempDir() + "tutti-root-XXXXXX";
    ASSERT_NE(mkdtemp(name.data()), nullptr);
    root_ = name;
  }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& file, const std::string& text) {
    std::filesystem::create_directories((root_ / file).parent_path());
    std::ofstream(root_ / file) << text << '\n';
  }

  std::filesystem::path root_;
};

using CpuQuota = SystemFiles;

TEST_F(CpuQuota, IsAbsentWithoutGroupsOrLimits) {
  EXPECT_EQ(cpu_quota(root_), std::nullopt);
  write("proc/self/cgroup", "0::/job\n3:cpu:/job");
  write("sys/fs/cgroup/job/cpu.max", "max 100000");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_quota_us", "-1");
  write("sys/fs/cgroup/cpu/job/cpu.cfs_period_us", "100000");
  EXPECT_EQ(cpu_quota(root_), std::nullopt);
}

TEST_F(CpuQuota, IsTheLeastOnTheWayUpAndRoundsUp) {
  write("proc/self/cgroup", "0::/job/step");
  write("sys/fs/cgroup/job/step/cpu.max", "800000 100000");
  EXPECT_EQ(cpu_quota(root_), 8);
  write("sys/fs/cgroup/job/cpu.max", "250000 100000");
  write("sys/fs/cgroup/cpu.max", "400000 100000");
  EXPECT_EQ(cpu_quota(root_), 3);
}

TEST_F(CpuQuota, IsFoundAtTheTopInAContainer) {
  write("proc/self/cgroup", "0::/docker/1234");
  write("sys/fs/cgroup/cpu.max", "50000 100000");
  EXPECT_EQ(cpu_quota(root_), 1);
}

TEST_F(CpuQuota, ReadsOnlyTheCpuControllerOfVersionOne) {
  write("proc/self/cgroup", "5:cpuset:/job\n4:cpu,cpuacct:/job\n1:name=systemd:/");
  for (const auto& [controller, quota] : {std::pair("cpuset", "100000"), {"cpu,cpuacct", "200000"}}) {
    write(std::string("sys/fs/cgroup/") + controller + "/job/cpu.cfs_quota_us", quota);
    write(std::string("sys/fs/cgroup/") + controller + "/job/cpu.cfs_period_us", "100000");
  }
  EXPECT_EQ(cpu_quota(root_), 2);
}

TEST_F(CpuQuota, IgnoresDamagedFiles) {
  write("proc/self/cgroup", "\nnonsense\n0::/");
  write("sys/fs/cgroup/cpu.max", "100000 0");
  EXPECT_EQ(cpu_quota(root_), std::nullopt);
}

CpuSet set_of(std::initializer_list<int> numbers) {
  CpuSet cpus;
  for (const int cpu : numbers) cpus.set(cpu);
  return cpus;
}

/// Each socket has two level-3 caches of two cores. A core's second thread is numbered from 8.
class TwoSockets : public SystemFiles {
 protected:
  void SetUp() override {
    SystemFiles::SetUp();
    const auto list = [](int cpu, int cores) {
      const int first = cpu % 8 / cores * cores, last = first + cores - 1;
      return std::format("{}-{},{}-{}", first, last, first + 8, last + 8);
    };
    for (int cpu = 0; cpu < 16; ++cpu) {
      const std::string folder = std::format("sys/devices/system/cpu/cpu{}/", cpu);
      write(folder + "topology/core_siblings_list", list(cpu, 4));
      int index = 0;
      for (const auto& [level, type, size] : {std::tuple("1", "Data", "48K"),
                                              {"1", "Instruction", "32K"},
                                              {"2", "Unified", "1280K"},
                                              {"3", "Unified", "49152K"}}) {
        const std::string cache = std::format("{}cache/index{}/", folder, index++);
        write(cache + "level", level);
        write(cache + "type", type);
        write(cache + "size", size);
        write(cache + "shared_cpu_list", list(cpu, index == 4 ? 2 : 1));
      }
    }
  }

  std::pair<int, int> place_of(std::initializer_list<int> cpus) {
    const Place place = Surroundings(set_of(cpus), root_).place;
    return {place.socket, place.cache};
  }
};

TEST_F(TwoSockets, HaveTheirDataCaches) {
  const Caches caches = Surroundings(set_of({5}), root_).caches;
  EXPECT_EQ(std::tuple(caches.level1, caches.level2, caches.level3), std::tuple(48U << 10, 1280U << 10, 48U << 20));
}

TEST_F(TwoSockets, PlaceARankInWhatHoldsAllItsProcessors) {
  constexpr int kUnbound = Place::kUnbound;
  EXPECT_EQ(place_of({1}), std::pair(0, 0));
  EXPECT_EQ(place_of({11}), std::pair(0, 2));
  EXPECT_EQ(place_of({6, 7, 14}), std::pair(4, 6));
  EXPECT_EQ(place_of({5, 6}), std::pair(4, kUnbound));
  EXPECT_EQ(place_of({3, 4}), std::pair(kUnbound, kUnbound));
}

TEST_F(TwoSockets, ShareACacheAmongTheRanksThatRunThere) {
  const Surroundings first(set_of({0}), root_);
  EXPECT_EQ(first.cache_share(set_of({0, 1}), 2), 24U << 20);
  EXPECT_EQ(first.cache_share(set_of({0, 4}), 2), 48U << 20);
  EXPECT_EQ(first.cache_share(CpuSet(0xffff), 2), 48U << 20);
  EXPECT_EQ(first.cache_share(CpuSet(0xffff), 9), 16U << 20);
}

TEST_F(SystemFiles, ThatAreMissingLeaveARankUnboundWithDefaultCaches) {
  write("sys/devices/system/cpu/cpu0/cache/index0/level", "2");
  const Surroundings unknown(set_of({0}), root_);
  EXPECT_EQ(unknown.place.socket, Place::kUnbound);
  EXPECT_EQ(unknown.place.cache, Place::kUnbound);
  EXPECT_EQ(unknown.caches.level2, Caches().level2);
  EXPECT_EQ(unknown.cache_share(set_of({0, 1}), 2), Caches().level3 / 2);
}

}  // namespace
}  // namespace tutti
