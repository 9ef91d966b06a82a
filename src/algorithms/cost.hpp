// The cost model: a few rates of the machine, and the time that they give for the usual stages of an algorithm.
#pragma once

#include <algorithm>

#include "topology/surroundings.hpp"

namespace tutti {

struct Problem;

/// One kind of link, in seconds.
struct LinkRates {
  double latency;   ///< From the start of a short send until the receiver has it.
  double overhead;  ///< That each further message keeps a rank busy.
  double per_byte;  ///< For one rank's copy inside a node; for all of a node's traffic on the network.
};

/// All ranks hold the same model, so they make the same choices. No choice by default changes a result's bits.
struct CostModel {
  LinkRates node = {0.25e-6, 0.05e-6, 1 / 16e9};
  LinkRates network = {2e-6, 0.4e-6, 1 / 12e9};
  /// Seconds per byte for a single pair of ranks. Where it exceeds network.per_byte, more leaders move more.
  double stream_per_byte = 1 / 8e9;
  Caches caches;
  /// Some node has more ranks than processors.
  bool crowded = false;
};

/// Stages are pipelined: their latencies add up, while a rank's work overlaps with the node's time on the wire.
struct Cost {
  double latency = 0;
  double work = 0;
  double wire = 0;
  /// How many sends a rank has under way inside its node. They share its slots.
  int streams = 0;
  /// How many messages share a node's link while every node exchanges with several others.
  int rivals = 0;
  /// The longest message between nodes, in bytes.
  double message = 0;

  Cost operator+(const Cost& other) const {
    return {latency + other.latency, work + other.work,     wire + other.wire,
            streams + other.streams, rivals + other.rivals, std::max(message, other.message)};
  }
  [[nodiscard]] double seconds() const { return latency + (work > wire ? work + wire / 8 : wire + work / 8); }
};

/// A rank handles `messages` messages inside its node, `bytes` in all, in a stage of `hops` hops.
Cost node_stage(const Problem& problem, int hops, double messages, double bytes, int streams = 0);

/// Each of `senders` ranks of a node exchanges its share of `bytes` with `peers` peers, in a stage of `hops` hops.
Cost network_stage(const Problem& problem, int hops, int senders, int peers, double bytes);

/// The same, where every node does so at once.
Cost network_stage_of_all(const Problem& problem, int hops, int senders, int peers, double bytes);

/// Two stages on different links, one feeding the other with `pieces` pieces. They overlap after the first segments.
Cost overlapped(const Problem& problem, const Cost& first, int pieces, const Cost& second);

}  // namespace tutti
