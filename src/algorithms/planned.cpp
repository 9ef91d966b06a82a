// Follows a plan: each message is cut into streams, and each stream takes its route's hops. A relay passes a segment on
// as soon as it has it, and so holds one window of each stream. No stream waits for another, so none can block another.
// Cost: the time of the busiest link, and a segment's time for each hop of the longest route.
//
// The step-synchronous form has a barrier after each of the plan's steps, and its relays hold whole streams.
#include "algorithms/planned.hpp"

#include <algorithm>
#include <cmath>

#include "algorithms/catalogue.hpp"

namespace tutti {
namespace {

using links::Hop;
using links::Message;
using links::Plan;
using links::Route;

constexpr std::uint64_t kCacheLine = 64;

/// Streams that share a link get equal parts of it, so they keep the plan's rates only if they are equally long. This
/// is the number of them in the longest message. Large plans make do with fewer.
int streams_per_message(const Plan& plan) {
  constexpr std::size_t kMostPerMessage = 8, kMostPerRank = 256;
  std::size_t hops = 1;
  for (const Message& message : plan.messages)
    for (const Route& route : message.routes) hops += route.hops.size();
  const std::size_t affordable = std::clamp<std::size_t>(kMostPerRank * plan.ranks / hops, 1, kMostPerMessage);
  return std::min(plan.pieces, static_cast<int>(affordable));
}

int streams_of(const Plan& plan, const Route& route, double streams_in_message) {
  return std::max(1, static_cast<int>(std::lround(streams_in_message * route.pieces / plan.pieces)));
}

/// For each hop, how many come before it on the way from the source.
std::vector<int> depths_of(const Route& route) {
  std::vector<int> depths;
  for (const Hop& hop : route.hops) {
    const auto before = std::ranges::find_if(route.hops, [&](Hop h) { return h.to == hop.from; });
    depths.push_back(before == route.hops.end() ? 0 : depths[before - route.hops.begin()] + 1);
  }
  return depths;
}

class Writer {
 public:
  Writer(ScheduleBuilder& schedule, const Job& job)
      : schedule_(schedule), job_(job), routing_(job.options.routing), plan_(*routing_.plan) {}

  void write() {
    std::uint64_t longest = 1;
    for (const Message& message : plan_.messages) longest = std::max(longest, length(message));
    streams_in_longest_ = streams_per_message(plan_);
    longest_ = static_cast<double>(longest);
    for (const Message& message : plan_.messages) list_moves(message);
    std::ranges::stable_sort(moves_, [](const Move& a, const Move& b) { return a.stage < b.stage; });

    if (routing_.stepped) schedule_.hold_whole_results();
    const int stages = routing_.stepped ? links::step_count(plan_) : plan_.ranks;
    auto next = moves_.begin();
    for (int stage = 0; stage < stages; ++stage) {
      for (; next != moves_.end() && next->stage == stage; ++next) make(*next);
      schedule_.next_stage();
      if (routing_.stepped && stage + 1 < stages) barrier();
    }
    keep_own_block();
  }

 private:
  struct Stream {
    const Message* message;
    std::uint64_t offset, bytes;
    Encoding encoding;
    std::optional<Value> held{};
  };
  /// A hop of a stream that starts or ends at this rank.
  struct Move {
    int stage;
    std::size_t stream;
    Hop hop;
  };

  [[nodiscard]] bool is(links::Collective collective) const { return plan_.collective == collective; }

  [[nodiscard]] std::uint64_t length(const Message& message) const {
    if (routing_.lengths.empty())
      return job_.call.output_bytes(links::uses_trees(plan_.collective) ? message.source : 0);
    if (is(links::Collective::alltoall)) return routing_.lengths[message.source * plan_.ranks + message.destination];
    return routing_.lengths[is(links::Collective::gather) ? message.source : message.destination];
  }

  [[nodiscard]] Encoding encoding_of(const Message& message) const {
    return job_.call.travels_as(length(message),
                                message.destination == links::every_rank ||
                                    job_.layout.node_of(message.source) != job_.layout.node_of(message.destination));
  }

  /// Where a message's streams end, each with its route. Some may be empty.
  [[nodiscard]] std::vector<std::pair<std::uint64_t, const Route*>> ends_of(const Message& message) const {
    const std::uint64_t bytes = length(message);
    const std::uint64_t grain = encoding_of(message) == Encoding::exact ? kCacheLine : kLabelledGrain;
    const std::uint64_t grains = (bytes + grain - 1) / grain;
    std::vector<std::pair<std::uint64_t, const Route*>> ends;
    std::uint64_t pieces_before = 0;
    for (const Route& route : message.routes) {
      const std::uint64_t parts = streams_of(plan_, route, static_cast<double>(bytes) / longest_ * streams_in_longest_);
      for (std::uint64_t part = 1, all = parts * plan_.pieces; part <= parts; ++part) {
        // One rounding, so that equal fractions of two messages give equal cuts. grains * share may overflow.
        const std::uint64_t share = pieces_before * parts + route.pieces * part;
        ends.emplace_back(std::min(bytes, (grains / all * share + grains % all * share / all) * grain), &route);
      }
      pieces_before += route.pieces;
    }
    return ends;
  }

  void list_moves(const Message& message) {
    const auto touches = [&](Hop hop) { return hop.from == job_.me || hop.to == job_.me; };
    if (std::ranges::none_of(message.routes,
                             [&](const Route& route) { return std::ranges::any_of(route.hops, touches); }))
      return;
    // In place, a stream overwrites what goes the other way. Unless the two are cut alike, each would wait for the
    // other to end. Only some ranks may be in place, so all cut as if they were.
    std::vector<std::pair<std::uint64_t, const Route*>> others;
    if (is(links::Collective::alltoall)) {
      const Message& reply = plan_.messages[links::message_index(plan_, message.destination, message.source)];
      if (length(reply) == length(message)) others = ends_of(reply);
    }
    auto other = others.begin();
    std::uint64_t offset = 0;
    for (const auto& [end, route] : ends_of(message)) {
      const std::vector<int> depths = depths_of(*route);
      while (offset < end) {
        while (other != others.end() && other->first <= offset) ++other;
        const std::uint64_t cut = other == others.end() ? end : std::min(end, other->first);
        for (std::size_t i = 0; i < depths.size(); ++i)
          if (const Hop hop = route->hops[i]; touches(hop))
            moves_.push_back({routing_.stepped ? hop.step : depths[i], streams_.size(), hop});
        streams_.push_back({&message, offset, cut - offset, encoding_of(message)});
        offset = cut;
      }
    }
  }

  [[nodiscard]] Region origin(Rank destination) const {
    if (is(links::Collective::alltoall)) return job_.input(destination);
    if (is(links::Collective::scatter)) return {Storage::input, destination, 0, job_.call.input_bytes(destination)};
    return is(links::Collective::broadcast) ? job_.output(0) : job_.contribution();
  }
  [[nodiscard]] Region target(Rank source) const {
    return job_.output(is(links::Collective::scatter) || is(links::Collective::broadcast) ? 0 : source);
  }

  void make(const Move& move) {
    Stream& stream = streams_[move.stream];
    const Message& message = *stream.message;
    const auto deliver = [&] {
      schedule_.store(*stream.held, target(message.source).part(stream.offset, stream.bytes));
    };
    if (move.hop.to == job_.me) {
      stream.held = schedule_.receive(move.hop.from, stream.bytes, stream.encoding);
      schedule_.after(stream.held->producer, gate_);
      arrivals_.push_back(stream.held->producer);
      if (message.destination == job_.me || message.destination == links::every_rank) deliver();
      return;
    }
    if (!stream.held) {
      const Region data = origin(message.destination).part(stream.offset, stream.bytes);
      stream.held = schedule_.cast(ScheduleBuilder::read(data), stream.encoding);
      if (is(links::Collective::allgather)) deliver();  // Narrowed, if the others' copies are.
    }
    schedule_.after(schedule_.send(*stream.held, move.hop.to), gate_);
  }

  void keep_own_block() {
    if (is(links::Collective::broadcast) || (is(links::Collective::allgather) && plan_.ranks > 1)) return;
    if (links::has_root(plan_.collective) && (job_.me != job_.root() || job_.call.in_place)) return;
    schedule_.store(ScheduleBuilder::read(origin(job_.me)), target(job_.me));
  }

  /// Each rank tells rank 0 that the step's data has reached it, and rank 0 then opens the next step.
  void barrier() {
    const Value nothing = ScheduleBuilder::read({Storage::input, 0, 0, 0});
    for (Rank peer = 1; job_.me == 0 && peer < plan_.ranks; ++peer)
      arrivals_.push_back(schedule_.receive(peer, 0).producer);
    const StepIndex signal = schedule_.send(nothing, job_.me == 0 ? 1 : 0);
    schedule_.after(signal, gate_);
    for (const StepIndex arrival : arrivals_) schedule_.after(signal, arrival);
    arrivals_.clear();
    for (Rank peer = 2; job_.me == 0 && peer < plan_.ranks; ++peer)
      schedule_.after(schedule_.send(nothing, peer), signal);
    gate_ = job_.me == 0 ? signal : schedule_.receive(0, 0).producer;
    schedule_.next_stage();
  }

  ScheduleBuilder& schedule_;
  const Job& job_;
  const Routing& routing_;
  const Plan& plan_;
  double longest_ = 1;
  int streams_in_longest_ = 1;
  std::vector<Stream> streams_;
  std::vector<Move> moves_;
  std::vector<StepIndex> arrivals_;  // Since the last barrier.
  StepIndex gate_ = kNoStep;         // The last barrier's end.
};

}  // namespace

void Planned::write(ScheduleBuilder& schedule, const Job& job) { Writer(schedule, job).write(); }

/// A plan does not say how fast its links are, so this takes the busiest rank's traffic at the model's one rate.
std::optional<Cost> Planned::estimate(const Problem& problem) {
  const Plan* plan = problem.options.routing.plan;
  if (plan == nullptr) return std::nullopt;
  const int per_message = streams_per_message(*plan);
  std::vector<double> blocks(plan->ranks);
  std::vector<int> streams(plan->ranks);
  int depth = 0;
  for (const Message& message : plan->messages)
    for (const Route& route : message.routes) {
      for (const int hops_before : depths_of(route)) depth = std::max(depth, hops_before + 1);
      for (const Hop& hop : route.hops) {
        blocks[hop.from] += static_cast<double>(route.pieces) / plan->pieces;
        streams[hop.from] += streams_of(*plan, route, per_message);
      }
    }
  const double bytes = problem.bytes * std::ranges::max(blocks);
  const int most = std::ranges::max(streams);
  Cost cost = problem.nodes() == 1 ? node_stage(problem, depth, 2 * most, 2 * bytes)
                                   : network_stage(problem, depth, 1, most, bytes * problem.width());
  cost.streams = most;
  return cost;
}

}  // namespace tutti
