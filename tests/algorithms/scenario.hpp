// One collective call as all of its ranks make it.
#pragma once

#include <functional>
#include <vector>

#include "algorithms/selector.hpp"

namespace tutti {

class Scenario {
 public:
  /// The bytes that one rank has for another. Only collectives with counts ask; the rest use the signature's.
  using Lengths = std::function<std::uint64_t(Rank from, Rank to)>;

  /// Applies `in_place` on the ranks where MPI allows it. Without `lengths`, each block has the signature's.
  Scenario(const Layout& layout, Signature signature, bool in_place = false, Lengths lengths = {});
  Scenario(const Scenario&) = delete;
  Scenario& operator=(const Scenario&) = delete;

  [[nodiscard]] const Signature& signature() const { return calls_.front().signature; }
  /// For Routing. Empty unless the lengths are private.
  [[nodiscard]] std::vector<std::uint64_t> all_lengths() const;
  [[nodiscard]] Schedule build(const Choice& choice, Rank rank) const;
  [[nodiscard]] std::vector<Schedule> build(const Choice& choice) const;
  /// The checker's verdict. It holds a choice to the layout's order if the choice claims to keep it.
  [[nodiscard]] std::optional<std::string> fault(const Choice& choice, std::span<const Schedule> schedules) const;

 private:
  const Layout& layout_;
  std::vector<Call> calls_;
  std::vector<std::vector<std::uint64_t>> rows_;
};

}  // namespace tutti
