// All that the tools need from MPI. mpi_session.cpp provides it, in a module for each ABI.
#pragma once

#include <memory>
#include <span>

#include "schedule/call.hpp"
#include "tutti/fabric.hpp"

namespace tutti::cli {

/// A collective over all ranks. Blocks are adjacent and of one length, and a reduction is a sum.
struct Invocation {
  Collective collective;
  Type type;  ///< An integer type, float32 or float64.
  int block_elements;
  const void* input;
  void* output;  ///< A broadcast has only this.
  /// The MPI function that makes the call.
  void* function;
  /// For a non-blocking function, the MPI_Wait that completes it. Otherwise null.
  void* wait;
};

/// An invocation whose arguments are ready.
class Caller {
 public:
  virtual ~Caller() = default;
  virtual void start(Rank root) = 0;
  virtual void wait() = 0;
};

/// MPI, from MPI_Init to MPI_Finalize.
class Session {
 public:
  virtual ~Session() = default;

  virtual Fabric& fabric() = 0;
  virtual std::unique_ptr<Caller> prepare(const Invocation& invocation) = 0;
  /// These two never go through Tutti. The second replaces each value by the largest that any rank has there.
  virtual void barrier() = 0;
  virtual void keep_largest(std::span<double> values) = 0;
  /// Ends all ranks.
  [[noreturn]] virtual void abort() = 0;
};

/// The one function that a module exports. `library` is the MPI library's handle, and the caller owns the result.
using OpenSession = Session* (*)(void* library);
constexpr const char* kOpenSessionSymbol = "tutti_open_session";

}  // namespace tutti::cli
