#include "topology/machine.hpp"

#include <gtest/gtest.h>

#include <cstdlib>
#include <fstream>

namespace tutti {
namespace {

class CpuQuota : public testing::Test {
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

}  // namespace
}  // namespace tutti
