// How Tutti reaches the other processes of a job. tutti/mpi.hpp has one for MPI, and tutti/ucx.hpp one for UCX.
#pragma once

#include <cstddef>
#include <vector>

#include "tutti/types.hpp"

namespace tutti {

/// Tagged point-to-point messages that only Tutti sees. Those between two ranks under one tag match in order. Tutti
/// makes one call at a time. Once one has thrown, collectives that need the fabric fail with its text. `cancel` must
/// not throw.
class TUTTI_API Fabric {
 public:
  static constexpr Rank kAnyRank = -1;
  static constexpr int kTags = 1 << 15;

  Fabric() = default;
  Fabric(const Fabric&) = delete;
  Fabric& operator=(const Fabric&) = delete;
  virtual ~Fabric() = default;

  [[nodiscard]] virtual Rank rank() const = 0;
  [[nodiscard]] virtual int size() const = 0;
  /// Whether any thread may make the calls, also while the program uses the network itself.
  [[nodiscard]] virtual bool is_thread_safe() const = 0;

  /// Blocks until `all` holds every rank's `bytes`. Used at start-up only.
  virtual void allgather(const void* own, void* all, std::size_t bytes) = 0;
  /// Called on every rank before the first message, and not at all if the ranks share one node.
  virtual void connect() {}

  virtual void send(Rank to, int tag, const void* data, std::size_t bytes, void* cookie) = 0;
  /// The message may be shorter than `bytes`.
  virtual void receive(Rank from, int tag, void* data, std::size_t bytes, void* cookie) = 0;
  /// Withdraws a receive. It then never completes, and its memory is free.
  virtual void cancel(void* cookie) = 0;
  /// Appends the cookies of the transfers that have completed.
  virtual void poll(std::vector<void*>& completed) = 0;
  /// Whether the rank is known to be out of reach for good. Polls must by then bring all that it has sent.
  virtual bool has_lost(Rank /*rank*/) { return false; }

  /// The last call, once every receive is withdrawn: whether the sends' memory may be freed. Must not throw.
  virtual bool is_done_with_sends() { return false; }

  /// Lets the program's own messages move while a rank waits inside Tutti.
  virtual void progress() = 0;
};

}  // namespace tutti
