// What an algorithm is: a pure function from a layout and a call to one rank's steps, with an estimate of its time.
#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <span>
#include <string_view>

#include "algorithms/cost.hpp"
#include "algorithms/tree.hpp"
#include "schedule/builder.hpp"
#include "schedule/call.hpp"

namespace tutti {

namespace links {
struct Plan;
}

/// A plan for the call's ranks, collective and root, and how to follow it.
struct Routing {
  const links::Plan* plan = nullptr;
  /// With a barrier after each of the plan's steps, in place of a pipeline.
  bool stepped = false;
  /// Where lengths are private, every block's: by source and then destination or, with a root, by the other end.
  std::span<const std::uint64_t> lengths{};
};

/// The free parameters of an algorithm. All ranks of a call use the same.
struct Options {
  int leaders = 1;
  Shape network;
  /// Without these, every rank of a node hangs directly from a leader.
  std::optional<NodeShapes> inside;
  Pacing pacing;
  Routing routing{};
  /// Pieces have several segments, so that none waits in a bundle and the network carries them from where they lie.
  bool long_pieces = false;

  /// Whether reductions follow the layout's order.
  [[nodiscard]] bool keeps_order() const { return network.nests() && (!inside || nests(*inside)); }
};

/// What an algorithm is given.
struct Job {
  const Layout& layout;
  Rank me;
  const Call& call;
  const Options& options;

  [[nodiscard]] int ranks() const { return layout.size(); }
  [[nodiscard]] int node() const { return layout.node_of(me); }
  [[nodiscard]] Rank root() const { return call.signature.root; }
  [[nodiscard]] std::uint64_t bytes() const { return call.signature.bytes; }
  [[nodiscard]] Encoding wire() const { return call.signature.wire; }

  [[nodiscard]] static Region output(int block, std::uint64_t bytes) { return {Storage::output, block, 0, bytes}; }
  [[nodiscard]] Region output(int block) const { return output(block, call.output_bytes(block)); }
  /// A block of the input. An in-place call has it in the same block of the output.
  [[nodiscard]] Region input(int block, std::uint64_t bytes) const {
    return {call.in_place ? Storage::output : Storage::input, block, 0, bytes};
  }
  [[nodiscard]] Region input(int block) const { return input(block, call.input_bytes(block)); }
  /// This rank's one block in a gather or an allgather.
  [[nodiscard]] Region contribution() const { return call.in_place ? output(me) : input(0); }
};

/// What an estimate may depend on: only what every rank knows.
struct Problem {
  const Layout& layout;
  double bytes;  ///< Of one block, or of a reduction's whole input.
  const Options& options;
  const CostModel& model;

  [[nodiscard]] int nodes() const { return layout.nodes(); }
  [[nodiscard]] int width() const { return layout.widest_node(); }
};

struct Algorithm {
  /// The options that the selector varies, and whether it may be given a compressed call.
  enum Tunes : std::uint8_t {
    kNothing = 0,
    kLeaders = 1,
    kRadix = 2,
    kInside = 4,
    kChains = 8,
    kCasts = 16,
    kRoutes = 32
  };

  std::string_view name;
  std::span<const Collective> collectives;
  void (*write)(ScheduleBuilder&, const Job&);
  /// Nothing if it does not apply.
  std::optional<Cost> (*estimate)(const Problem&);
  unsigned tunes;

  [[nodiscard]] bool has(Tunes trait) const { return (tunes & trait) != 0; }
  [[nodiscard]] bool serves(Collective collective) const { return std::ranges::contains(collectives, collective); }
  [[nodiscard]] Schedule build(const Job& job) const {
    ScheduleBuilder schedule(job.ranks(), job.options.pacing, job.call.reduction, job.wire() != Encoding::exact);
    write(schedule, job);
    return std::move(schedule).finish();
  }
};

/// Every algorithm. Among equally fast ones, the selector takes the first.
std::span<const Algorithm> algorithms();

}  // namespace tutti
