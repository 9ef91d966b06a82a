// DPML's node-leader and socket-leader forms, whose leaders call the host MPI's allreduce. That is how a site's
// in-network reduction, such as SHArP, is reached. The host then decides the order among the leaders.
#pragma once

#include "mpi/job.hpp"

namespace tutti::mpi {

class HostLeaders {
 public:
  /// Null if the call is not for them. Collective the first time that it may be.
  static HostLeaders* serving(Comm& comm, const Signature& signature);

  explicit HostLeaders(Comm& comm);
  HostLeaders(const HostLeaders&) = delete;
  HostLeaders& operator=(const HostLeaders&) = delete;
  ~HostLeaders();

  void allreduce(const Call& call, const Buffers& buffers);

 private:
  Team& whole_;
  std::unique_ptr<Team> neighbours_;  // Its rank 0 leads.
  MPI_Comm leaders_ = MPI_COMM_NULL;
  std::vector<std::byte> total_;
};

}  // namespace tutti::mpi
