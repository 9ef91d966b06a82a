// The plans that a communicator follows: how they get from files to every rank, and which call takes which.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "links/plan.hpp"
#include "schedule/call.hpp"
#include "tutti/fabric.hpp"

namespace tutti {

/// At most one for each collective and root.
class Plans {
 public:
  /// Gives every rank what rank 0 has in the memory.
  using Broadcast = std::function<void(std::span<char>)>;

  Plans() = default;
  /// Collective. Rank 0 reads the files. Throws on every rank if one is bad, or is for another number of ranks.
  Plans(const std::vector<std::string>& files, Rank me, int ranks, const Broadcast& broadcast);
  Plans(const std::vector<std::string>& files, Fabric& fabric);

  /// For a communicator whose rank i is `members[i]` here. Empty unless it has all the ranks.
  [[nodiscard]] Plans renumbered(std::span<const Rank> members) const;

  /// Null if there is none for the call's collective and root.
  [[nodiscard]] const links::Plan* find(const Signature& signature) const;
  /// Whether there is one for any root.
  [[nodiscard]] bool serve(Collective collective) const;

 private:
  void add(links::Plan plan, int ranks);

  std::vector<links::Plan> plans_;
};

}  // namespace tutti
