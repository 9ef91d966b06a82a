// Picks an algorithm and its options by the cost model.
#pragma once

#include <string>
#include <vector>

#include "algorithms/algorithm.hpp"

namespace tutti {

/// What the user has fixed. The selector chooses the rest.
struct Preferences {
  /// By collective. One that does not apply to a layout, such as a network algorithm on one node, is passed over.
  std::array<std::string, kCollectives> algorithm;
  int leaders = 0;
  std::optional<Shape> network;
  std::optional<NodeShapes> inside;
  bool flat_inside = false;
  std::uint32_t segment_bytes = 0;
  /// The node leaders' helpers have cores of their own, so they should do all of a short non-blocking allreduce.
  bool offloaded = false;
  Routing routing{};
  /// A plan is followed once a call's blocks are this long, unless an algorithm is forced.
  std::uint64_t plan_from_bytes = 32 << 10;
};

struct Choice {
  const Algorithm* algorithm;
  Options options;
  double seconds;
};

/// Sizes that share their three leading bits share a choice, so that a program whose sizes vary rarely waits for one.
Signature as_chosen_for(Signature signature);

/// Every way to do a call: those forced or planned, then the fastest first. Depends only on its arguments, so all ranks
/// get the same. A way that breaks the layout's reduction order is listed only where the order cannot matter, or on
/// request.
std::vector<Choice> rank_choices(const Layout& layout, const Signature& signature, const CostModel& model,
                                 const Preferences& preferences);

/// The longest block, a power of two, that an alltoall combines with others at a clear gain; zero if there is none.
std::uint32_t longest_combined_block(const Layout& layout, const CostModel& model, const Preferences& preferences);

/// As in "dpml, 4 leaders, flat across nodes".
std::string describe(const Choice& choice, const Layout& layout);

/// "flat", "chain", "binary", or a radix that is a power of two, as in "4-nomial".
std::string name_of(Shape shape);
/// Those that a user may ask for.
std::vector<Shape> all_shapes();

}  // namespace tutti
