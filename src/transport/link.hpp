// Tagged messages between hosts where there is no MPI.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "tutti/fabric.hpp"

namespace tutti {

/// The transfers are those of Fabric, but never throw: a send to a rank that is lost completes, and a receive from it
/// does not.
class Link {
 public:
  Link() = default;
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  virtual ~Link() = default;

  [[nodiscard]] virtual std::string address() const = 0;
  /// Takes every rank's address. A connection is made by the first send.
  virtual void learn(std::vector<std::string> addresses) = 0;

  virtual void send(Rank to, int tag, const void* data, std::size_t bytes, void* cookie) = 0;
  virtual void receive(Rank from, int tag, void* data, std::size_t bytes, void* cookie) = 0;
  virtual void cancel(void* cookie) = 0;
  virtual void poll(std::vector<void*>& completed) = 0;
  /// Why the rank is out of reach, once its last messages have had time to arrive; until then null.
  virtual const char* loss_of(Rank rank) = 0;
};

/// Loads UCX. Throws Error::Kind::system if it is not there, or this build is without it.
std::unique_ptr<Link> open_ucx(Rank self);

}  // namespace tutti
