// Runs a command as the ranks of an MPI job, and starts that job unless a launcher already has.
#pragma once

#include <functional>

#include "cli/job/finder.hpp"
#include "cli/job/library.hpp"

namespace tutti::cli {

struct JobOptions {
  MpiRequest mpi;
  std::optional<int> ranks;
  /// The command has started the launcher itself, and must not do so again even if that one leaves no sign.
  bool launched = false;
};
constexpr const char* kLaunchedFlag = "--launched";

/// Calls `body` on each rank. It may throw Error::Kind::argument only on all ranks at once, and rank 0 passes
/// that on. Whatever else it throws ends the job.
void run_job(const JobOptions& options, bool with_tutti, const std::function<void(const MpiLibrary&, Session&)>& body);

/// Collective. Calls `action` on rank 0. If that throws Error, all ranks throw its text as Error::Kind::argument.
void on_first_rank(Fabric& fabric, const std::function<void()>& action);

}  // namespace tutti::cli
