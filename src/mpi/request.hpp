// A non-blocking or persistent collective, behind an MPI_Request.
#pragma once

#include <optional>

#include "mpi/job.hpp"
#include "mpi/staging.hpp"

namespace tutti::mpi {

/// Its handle is a persistent receive of the host's that is never started. So it is a real request in every language
/// binding, and the host passes over it in an array. Requests are reused, handle and all.
class Request {
 public:
  struct GiveBack {
    void operator()(Request* request) const { request->give_back(); }
  };
  using Taken = std::unique_ptr<Request, GiveBack>;

  /// An idle one, for a call on `comm`.
  static Taken take(Comm& comm);
  /// Readies it for a call, starts that unless it is persistent, and leaves it to the program.
  static MPI_Request launch(Taken request, const Call& call, const Buffers& buffers);
  /// Null if the handle is not one of these.
  static Request* find(MPI_Request handle);
  /// Makes it idle again. It may stay with its communicator as the spare, so that the next call there takes no lock and
  /// counts no references.
  void give_back();
  static void drop_spare(Comm& comm);

  /// Throws as a blocking call does.
  void start();
  /// Once it is over: puts its results in place. Returns its error, which the communicator's handler is told once.
  int deliver();
  /// The same, and ends its activity, and frees it unless it is persistent.
  int finish(MPI_Request& programs_handle);

  MPI_Request handle = MPI_REQUEST_NULL;
  bool active = false;
  std::optional<int> outcome;  ///< Once delivered.
  Collective kind{};
  Form form{};
  std::uint64_t bytes = 0;  ///< For the report.
  std::shared_ptr<Comm> comm;
  Tables tables;
  std::vector<std::shared_ptr<const Datatype>> types;  ///< Whose layouts the buffers point to.
  std::optional<Staging> staging;
  Pending pending;

  /// Where its errors go.
  [[nodiscard]] MPI_Comm error_comm() const { return comm->handle != MPI_COMM_NULL ? comm->handle : MPI_COMM_WORLD; }

 private:
  static Request& take_from_stock();
  void return_to_stock();
};

/// Those that the program holds. While there are none, the MPI_Wait family is the host's alone.
inline std::atomic<int> held_requests = 0;

/// At the end of the job. Completes what the program has left running.
void drop_requests();

}  // namespace tutti::mpi
