#include "communicator/profile.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <fstream>

#include "tutti/error.hpp"

namespace tutti {
namespace {

/// Every later release must read this.
constexpr std::string_view kVersion1 = R"({
  "format": "tutti-profile", "version": 1, "processor": "Example 9000",
  "node": {"latency_us": 0.2, "overhead_us": 0.04, "gigabytes_per_second": 20},
  "network": {"latency_us": 1.5, "overhead_us": 0.3, "gigabytes_per_second": 25, "stream_gigabytes_per_second": 10}
})";

CostModel load_text(std::string_view text, bool anywhere = true) {
  const std::filesystem::path file = testing::TempDir() + "profile-" + std::to_string(getpid());
  std::ofstream(file) << text;
  const std::shared_ptr<void> remover(nullptr, [&](void*) { std::filesystem::remove(file); });
  return load_profile(file, anywhere);
}

std::string changed(std::string_view from, std::string_view to) {
  return std::string(kVersion1).replace(kVersion1.find(from), from.size(), to);
}

TEST(Profile, OfVersion1IsReadWholeAlsoAfterAByteOrderMark) {
  for (const std::string mark : {"", "\xef\xbb\xbf"}) {
    const CostModel model = load_text(mark + std::string(kVersion1));
    EXPECT_DOUBLE_EQ(model.node.latency, 0.2e-6);
    EXPECT_DOUBLE_EQ(model.node.overhead, 0.04e-6);
    EXPECT_DOUBLE_EQ(model.node.per_byte, 1 / 20e9);
    EXPECT_DOUBLE_EQ(model.network.latency, 1.5e-6);
    EXPECT_DOUBLE_EQ(model.network.overhead, 0.3e-6);
    EXPECT_DOUBLE_EQ(model.network.per_byte, 1 / 25e9);
    EXPECT_DOUBLE_EQ(model.stream_per_byte, 1 / 10e9);
    EXPECT_DOUBLE_EQ(load_text(profile_text(model), false).network.per_byte, 1 / 25e9);
  }
}

TEST(Profile, ThatIsDamagedOrForeignIsRefusedWithTheCause) {
  const std::pair<std::string, std::string_view> cases[] = {
      {std::string(kVersion1.substr(0, 100)), "not valid JSON"},
      {"[1, 2]", "no profile"},
      {std::string(1 << 20, ' '), "over 64 KiB"},
      {changed("\"version\": 1", "\"version\": 2"), "has version 2"},
      {changed("1.5", "-1"), "network.latency_us"},
      {changed("0.04", "\"fast\""), "node.overhead_us"},
      {std::string(kVersion1), "measured on \"Example 9000\""},
  };
  for (const auto& [text, cause] : cases) try {
      load_text(text, text != kVersion1);
      ADD_FAILURE() << "no error for " << cause;
    } catch (const Error& error) {
      EXPECT_NE(std::string_view(error.what()).find(cause), std::string_view::npos) << error.what();
    }
}

}  // namespace
}  // namespace tutti
