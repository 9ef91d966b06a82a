#include <gtest/gtest.h>

#include <fstream>

#include "communicator/settings.hpp"

namespace tutti {
namespace {

TEST(SettingsPage, HasARowForEachSettingAndNoOther) {
  std::string wanted, found;
  for (const Setting& setting : setting_table()) {
    const std::string value = setting.value.empty() ? "" : " " + std::string(setting.value);
    wanted += "| `--" + std::string(setting.name) + value + "` | `" + setting.variable() + "` | " +
              std::string(setting.help) + " |\n";
  }
  std::ifstream page(TUTTI_DOCS "/settings.md");
  for (std::string line; std::getline(page, line);)
    if (line.starts_with("| `--")) found += line + "\n";
  EXPECT_TRUE(found == wanted) << "The rows of docs/settings.md should be:\n" << wanted;
}

}  // namespace
}  // namespace tutti
