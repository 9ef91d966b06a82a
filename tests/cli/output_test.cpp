#include "cli/output.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <filesystem>

#include "../topology/links/refusal.hpp"
#include "links/text.hpp"

namespace tutti::cli {
namespace {

namespace fs = std::filesystem;
using links::refuses;

class Output : public testing::Test {
 protected:
  Output() { fs::create_directory(folder); }
  ~Output() override { fs::remove_all(folder); }

  [[nodiscard]] std::string text() const { return links::read_text(file, 1 << 20); }
  [[nodiscard]] auto files() const { return std::distance(fs::directory_iterator(folder), {}); }

  const fs::path folder = testing::TempDir() + "tutti_output_" + std::to_string(getpid()), file = folder / "file";
};

TEST_F(Output, ReplacesAFileBehindALinkAndKeepsItsPermissions) {
  write_output(file, "old");
  fs::permissions(file, fs::perms::owner_read | fs::perms::owner_write);
  fs::create_symlink("file", folder / "link");
  write_output(folder / "link", "new");
  EXPECT_EQ(text(), "new");
  EXPECT_EQ(fs::status(file).permissions(), fs::perms::owner_read | fs::perms::owner_write);
  EXPECT_TRUE(fs::is_symlink(folder / "link"));
  EXPECT_EQ(files(), 2);
}

TEST_F(Output, AWriteThatFailsHalfwayLeavesTheOldText) {
  write_output(file, "old");
  rlimit before = {};
  getrlimit(RLIMIT_FSIZE, &before);
  const rlimit tight = {100, before.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &tight);
  const auto refused = refuses([&] { write_output(file, std::string(200, 'x')); }, "File too large");
  setrlimit(RLIMIT_FSIZE, &before);
  std::signal(SIGXFSZ, handler);
  EXPECT_TRUE(refused);
  EXPECT_EQ(text(), "old");
  EXPECT_EQ(files(), 1);
}

TEST_F(Output, ACheckNamesTheCauseAndLeavesNothing) {
  check_output(file);
  EXPECT_TRUE(refuses([&] { check_output(folder / "missing/file"); }, "No such file or directory"));
  EXPECT_TRUE(refuses([&] { check_output(folder); }, "Is a directory"));
  EXPECT_EQ(files(), 0);
}

}  // namespace
}  // namespace tutti::cli
