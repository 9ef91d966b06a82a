// Finds the MPI launcher, and the library that belongs to it.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace tutti::cli {

/// What the user has named. The rest is found.
struct MpiRequest {
  std::string launcher;
  std::string library;
};

/// This process's rank, and the job's size, where a launcher has started it and says so.
std::optional<int> launched_rank();
std::optional<int> launched_size();

/// A launcher, or the daemon that stands for it on a node.
struct Launcher {
  /// Each family starts only its own MPIs, and a system may have both in one folder.
  enum class Family { unknown, open_mpi, hydra };

  /// As it was found, because a launcher may act on the name by which it is called. Empty if there is none.
  std::filesystem::path program;
  Family family = Family::unknown;

  /// The folder above its bin/.
  [[nodiscard]] std::filesystem::path prefix() const;
};

/// The one named, or the one that started this process, or the one beside the library named, or the one on the PATH.
Launcher find_launcher(const MpiRequest& request);

/// The one named, or the launcher's own, or else the first that the dynamic loader has. Throws if there is none.
std::filesystem::path find_library(const MpiRequest& request, const Launcher& launcher);

}  // namespace tutti::cli
