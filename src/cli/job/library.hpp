// An MPI library, loaded into this process for good.
#pragma once

#include <filesystem>
#include <memory>
#include <string>

#include "cli/job/session.hpp"

namespace tutti::cli {

class MpiLibrary {
 public:
  /// May start this process afresh, so a command calls it before it prints anything.
  explicit MpiLibrary(std::filesystem::path file);

  [[nodiscard]] const std::filesystem::path& file() const { return file_; }
  /// As in "Open MPI v4.1.4".
  [[nodiscard]] const std::string& version() const { return version_; }
  /// The name of the front end that fits. Empty if Tutti does not know this MPI.
  [[nodiscard]] const std::string& abi() const { return abi_; }
  /// Why Tutti cannot work on this MPI. Empty if it can.
  [[nodiscard]] std::string obstacle() const;

  /// Starts MPI. `with_tutti` puts Tutti in front of it, as `tutti run` does for a program.
  [[nodiscard]] std::unique_ptr<Session> start(bool with_tutti) const;

  /// What a program that calls `name` reaches, and the library's own function of that name.
  [[nodiscard]] void* outer_function(const std::string& name) const;
  [[nodiscard]] void* own_function(const std::string& name) const;

 private:
  std::filesystem::path file_;
  void* handle_;
  std::string version_, abi_;
};

}  // namespace tutti::cli
