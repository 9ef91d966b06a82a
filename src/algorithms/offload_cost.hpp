// When it pays to set cores aside for helper threads.
//
// A program starts a call, computes, and waits for the call, over and over. With fewer cores its computing takes
// longer, but the call moves meanwhile. A helper on its rank's own core can use only the time in which the call waits
// for the wire: it sleeps through anything as short as a latency.
#pragma once

#include <optional>

#include "algorithms/selector.hpp"

namespace tutti {

/// Times are in seconds. `computing` is a rank's for each call, if all cores compute.
struct OffloadCost {
  double call;        ///< With no core set aside, if the ranks wait for it.
  double idle;        ///< How much of that needs no core.
  double stretch;     ///< The factor by which computing grows.
  double handover;    ///< What a start and a wait cost a caller.
  double waited;      ///< The call with cores set aside, if the ranks wait for it.
  double background;  ///< The same, if the helpers do it all.

  /// One round of the program.
  [[nodiscard]] double shared(double computing) const;
  [[nodiscard]] double dedicated(double computing) const;

  /// The amounts of computing for which `dedicated` is the shorter, and the one for which it saves most.
  struct Payoff {
    double least, best, most;
  };
  [[nodiscard]] std::optional<Payoff> payoff() const;
};

/// For giving up `cores` of each node, which has one for each rank of `layout` and more than `cores` in all.
/// `block_bytes` is as Problem::bytes.
OffloadCost cost_of_offload(const Layout& layout, Signature signature, double block_bytes, const CostModel& model,
                            Preferences preferences, int cores);

}  // namespace tutti
