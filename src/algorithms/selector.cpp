#include "algorithms/selector.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

namespace tutti {
namespace {

/// The slot memory that one call may fill on a rank.
constexpr std::uint32_t kSlotBytes = 3 << 19;

constexpr Shape kChain = {Shape::Kind::chain}, kBinary = {Shape::Kind::binary};
/// More peers than this at once would take more buffers than they save time.
constexpr int kMostPeers = 64;
constexpr std::uint64_t kOffloadedBytes = 2 << 10;
constexpr std::uint32_t kWindow = 8, kChainWindow = 32;
constexpr std::uint32_t kLeastSegmentBytes = 4 << 10;
/// A network this slow to answer goes through the kernel. There MPI libraries send a segment of this size at once, and
/// shake hands first from twice the size.
constexpr double kKernelLatency = 5e-6;
constexpr std::uint32_t kEagerSegmentBytes = 32 << 10, kLeastNetworkSegmentBytes = 16 << 10;

Shape knomial(int bits) { return {Shape::Kind::knomial, static_cast<std::uint8_t>(bits)}; }

std::vector<int> leader_counts(const Algorithm& algorithm, const Layout& layout, const Preferences& preferences) {
  if (!algorithm.has(Algorithm::kLeaders)) return {1};
  if (preferences.leaders > 0) return {std::min(preferences.leaders, layout.widest_node())};
  std::vector<int> counts;
  for (int count = 1; count < layout.widest_node(); count *= 2) counts.push_back(count);
  counts.push_back(layout.widest_node());
  return counts;
}

std::vector<Shape> network_shapes(const Algorithm& algorithm, const Layout& layout, const Preferences& preferences,
                                  bool any_order) {
  const bool chains = algorithm.has(Algorithm::kChains);
  if (!algorithm.has(Algorithm::kRadix) || layout.nodes() <= 2) return {Shape{}};
  if (preferences.network && (chains || preferences.network->nests())) return {*preferences.network};
  std::vector<Shape> shapes;
  if (layout.nodes() <= kMostPeers) shapes.emplace_back();
  for (int bits = 1; 1 << bits < std::min(layout.nodes(), kMostPeers + 1); ++bits) shapes.push_back(knomial(bits));
  if (chains && any_order) shapes.insert(shapes.end(), {kChain, kBinary});
  return shapes;
}

std::vector<std::optional<NodeShapes>> node_shapes(const Algorithm& algorithm, const Layout& layout,
                                                   const Preferences& preferences, int leaders) {
  // With several leaders, a rank would relay for one while it leads another, and short pieces could not be combined.
  if (!algorithm.has(Algorithm::kInside) || layout.widest_node() <= 2 || leaders > 1 || preferences.flat_inside)
    return {std::nullopt};
  const auto& wanted = preferences.inside;
  if (wanted && (algorithm.has(Algorithm::kChains) || nests(*wanted))) return {wanted};
  return {std::nullopt, NodeShapes{knomial(3), knomial(3), knomial(3)}};
}

/// Long enough that a segment's overhead is small beside its transfer, and short enough that it stays in the level-2
/// cache on its way through a rank. Blocks that are known to be short get shorter ones, to fill their pipeline sooner.
Pacing widest_pacing(const Layout& layout, const CostModel& model, const Preferences& preferences, bool compressed,
                     std::optional<double> block_bytes) {
  std::uint32_t segment = std::bit_floor(model.caches.level2 / 8);
  if (block_bytes && *block_bytes < 2 * segment) segment /= 2;
  if (layout.nodes() > 1) {
    const bool needs_longer = 8 * model.network.overhead > kEagerSegmentBytes * model.network.per_byte;
    segment = needs_longer && model.network.latency < kKernelLatency ? kMaxSegmentBytes : kEagerSegmentBytes;
  }
  segment = compressed ? kMaxSegmentBytes : std::clamp<std::uint32_t>(segment, 16 << 10, kMaxSegmentBytes);
  return {preferences.segment_bytes > 0 ? preferences.segment_bytes : segment, kWindow};
}

/// On a fast network an allreduce spends as long in its nodes as on the wire, and the two overlap only segment by
/// segment. Many leaders leave each lane few of those. As in any pipeline, the best length grows as a square root.
Options finely_cut(Options options, double bytes, const CostModel& model, const Preferences& preferences) {
  const double lane_bytes = bytes / options.leaders;
  if (options.leaders <= 2 || lane_bytes < 2 * kLeastSegmentBytes || model.network.latency >= kKernelLatency)
    return options;
  const double best = std::sqrt(lane_bytes * model.network.overhead / model.network.per_byte / 2);
  std::uint32_t& segment = options.pacing.segment_bytes;
  while (preferences.segment_bytes == 0 && segment > kLeastSegmentBytes && segment > best) segment /= 2;
  options.long_pieces = true;
  return options;
}

/// Shrinks the window, and then the segments, until a rank's sends fit its slots together, and the windows of its
/// `peers` on the network take no more than those of kMostPeers would.
Pacing fitted(Pacing pacing, int streams, int peers, const Preferences& preferences) {
  const auto too_wide = [&] {
    const std::uint64_t window_bytes = std::uint64_t{pacing.segment_bytes} * pacing.window;
    return window_bytes * streams > kSlotBytes ||
           window_bytes * peers > std::uint64_t{kMaxSegmentBytes} * kWindow * kMostPeers;
  };
  while (too_wide() && pacing.window > 2) pacing.window /= 2;
  while (too_wide() && preferences.segment_bytes == 0 && pacing.segment_bytes > kLeastSegmentBytes)
    pacing.segment_bytes /= 2;
  return pacing;
}

/// What the windows allow beyond a link's needs waits in its queue, and the credits of all other streams wait behind
/// it. Streams then drift apart, and links stand idle at the end of the call.
Pacing with_short_queues(Pacing pacing, const Cost& cost, bool knows_lengths, const CostModel& model,
                         const Preferences& preferences) {
  // A rank that is kept from its processor for a moment must find the link still busy.
  constexpr double kQueueSeconds = 1e-3, kSegmentSeconds = 180e-6;
  // A long call can afford a longer queue, which carries it through its ranks' delays.
  const double allowed = std::max(kQueueSeconds, cost.wire / 10);
  const auto segment_seconds = [&] { return pacing.segment_bytes * model.network.per_byte; };
  // Half of the window must still cover a round trip, in case only one stream has anything to send.
  const auto too_wide = [&] {
    const double seconds = segment_seconds() * pacing.window;
    return seconds * cost.rivals > allowed && seconds > 4 * model.network.latency;
  };
  while (too_wide() && pacing.window > 2) pacing.window /= 2;
  // A message of one segment needs no credit, and so is not cut.
  if (preferences.segment_bytes > 0 || (knows_lengths && cost.wire <= segment_seconds() * cost.rivals)) return pacing;
  while (too_wide() && pacing.segment_bytes > kLeastNetworkSegmentBytes && segment_seconds() > kSegmentSeconds)
    pacing.segment_bytes /= 2;
  return pacing;
}

/// A relayed segment queues behind a window of each other stream on its link, so a plan's pipeline takes that long a
/// hop to fill. This keeps windows to a small part of a block, as far as the overhead of a segment allows.
Pacing quick_to_fill(Pacing pacing, double block_bytes, const CostModel& model, const Preferences& preferences) {
  constexpr double kWindowsPerBlock = 32;
  const double least = std::max(2.0 * kLeastSegmentBytes, 8 * model.network.overhead / model.network.per_byte);
  const auto too_wide = [&] { return kWindowsPerBlock * pacing.segment_bytes * pacing.window > block_bytes; };
  if (too_wide()) pacing.window = std::min(pacing.window, kWindow / 2);
  while (too_wide() && preferences.segment_bytes == 0 && pacing.segment_bytes >= 2 * least) pacing.segment_bytes /= 2;
  return pacing;
}

/// The rates that a compressed call's exact bytes see.
CostModel narrowed(CostModel model, const Signature& signature) {
  const Type type = reduces(signature.collective) ? signature.type : Type::float32;
  const double ratio = static_cast<double>(encoded_bytes(type, signature.wire, kLabelledGrain)) / kLabelledGrain;
  model.network.per_byte *= ratio;
  model.stream_per_byte *= ratio;
  return model;
}

/// A message of one segment needs no credit, so it travels while its receiver is still on its way to the call. This
/// lengthens the segments in `options`, which the problem must refer to, if that is enough and costs nothing.
std::optional<Cost> estimate(const Algorithm& algorithm, const Problem& problem, Options& options,
                             const Preferences& preferences) {
  const std::optional<Cost> cut = algorithm.estimate(problem);
  const std::uint32_t usual = options.pacing.segment_bytes;
  if (!cut || options.long_pieces || preferences.segment_bytes > 0) return cut;
  // A choice also serves sizes up to a quarter longer.
  if (1.25 * cut->message <= usual || cut->message >= kMaxSegmentBytes) return cut;
  options.pacing.segment_bytes = kMaxSegmentBytes;
  if (const auto whole = algorithm.estimate(problem); whole && whole->seconds() <= cut->seconds()) return whole;
  options.pacing.segment_bytes = usual;
  return cut;
}

std::vector<Choice> list_choices(const Layout& layout, const Signature& signature, const CostModel& model,
                                 const Preferences& preferences) {
  const Collective collective = signature.collective;
  const bool any_order = !reduces(collective) || find_reduction(signature.type, signature.op)->any_order;
  Routing routing = preferences.routing;
  if (has_private_lengths(collective) && routing.lengths.empty()) routing.plan = nullptr;
  const double bytes =
      static_cast<double>(routing.lengths.empty() ? signature.bytes : std::ranges::max(routing.lengths)) /
      (has_total_length(collective) ? layout.size() : 1);
  const Pacing widest = widest_pacing(layout, model, preferences, signature.wire != Encoding::exact,
                                      has_private_lengths(collective) ? std::nullopt : std::optional(bytes));

  std::vector<Choice> choices;
  for (const Algorithm& algorithm : algorithms()) {
    if (!algorithm.serves(collective) || (signature.wire != Encoding::exact && !algorithm.has(Algorithm::kCasts)))
      continue;
    for (const int leaders : leader_counts(algorithm, layout, preferences))
      for (const Shape network : network_shapes(algorithm, layout, preferences, any_order))
        for (const auto& inside : node_shapes(algorithm, layout, preferences, leaders)) {
          Options options = {leaders, network, inside, widest, routing};
          if (collective == Collective::allreduce && layout.nodes() > 1 && signature.wire == Encoding::exact)
            options = finely_cut(options, bytes, model, preferences);
          const std::optional<Cost> cost = estimate(algorithm, {layout, bytes, options, model}, options, preferences);
          if (!cost) continue;
          // Across nodes the network sets the pace, and short segments would cost more there than waiting for slots.
          const int streams =
              layout.widest_node() == 1 ? 0 : std::min(cost->streams, layout.nodes() > 1 ? 16 : cost->streams);
          const int peers = algorithm.has(Algorithm::kRadix)    ? network.fan(layout.nodes())
                            : algorithm.has(Algorithm::kRoutes) ? cost->streams
                                                                : 0;
          // In a chain a stream has its link to itself, and the kernel sends on from its queue while a rank is held up.
          if (network == kChain && model.network.latency >= kKernelLatency) options.pacing.window = kChainWindow;
          options.pacing = with_short_queues(fitted(options.pacing, streams, peers, preferences), *cost,
                                             !has_private_lengths(collective), model, preferences);
          if (algorithm.has(Algorithm::kRoutes) && layout.nodes() > 1 && !routing.stepped)
            options.pacing = quick_to_fill(options.pacing, bytes, model, preferences);
          choices.push_back({&algorithm, options, cost->seconds()});
        }
  }
  const std::string& wanted = preferences.algorithm[static_cast<int>(collective)];
  // The model does not know the links that a plan was made for, so its estimate has no say.
  const bool wants_plan = bytes >= static_cast<double>(preferences.plan_from_bytes);
  const auto standing = [&](const Choice& choice) {
    const bool planned = choice.algorithm->has(Algorithm::kRoutes);
    return std::tuple(choice.algorithm->name != wanted, planned != wants_plan, choice.seconds);
  };
  std::ranges::stable_sort(choices, [&](const Choice& a, const Choice& b) { return standing(a) < standing(b); });
  return choices;
}

}  // namespace

Signature as_chosen_for(Signature signature) {
  const int dropped = std::max(0, static_cast<int>(std::bit_width(signature.bytes)) - 3);
  signature.bytes = signature.bytes >> dropped << dropped;
  return signature;
}

std::vector<Choice> rank_choices(const Layout& layout, const Signature& signature, const CostModel& model,
                                 const Preferences& preferences) {
  const Collective collective = signature.collective;
  Preferences narrower = preferences;
  if (preferences.offloaded && signature.form != Form::blocking && signature.bytes <= kOffloadedBytes &&
      (collective == Collective::allreduce || collective == Collective::barrier)) {
    narrower.leaders = 1;
    narrower.flat_inside = true;
    std::string& name = narrower.algorithm[static_cast<int>(collective)];
    if (name.empty()) name = layout.nodes() > 1 ? "doubling" : "dpml";
  }
  if (signature.wire != Encoding::exact && reduces(collective)) {
    // A partial sum would be narrowed again at each relay.
    narrower.network = Shape{};
    narrower.flat_inside |= layout.nodes() == 1;
  }
  return list_choices(layout, signature, narrowed(model, signature), narrower);
}

std::uint32_t longest_combined_block(const Layout& layout, const CostModel& model, const Preferences& preferences) {
  constexpr std::uint32_t kShortest = 16, kMostBytesOfAll = 1 << 20;
  if (layout.nodes() == 1 || !preferences.algorithm[static_cast<int>(Collective::alltoallv)].empty()) return 0;
  std::uint32_t longest = 0;
  for (std::uint32_t bytes = kShortest; std::uint64_t{bytes} * layout.size() <= kMostBytesOfAll; bytes *= 2) {
    const auto choices = rank_choices(layout, {.bytes = bytes, .collective = Collective::alltoall}, model, preferences);
    if (choices.size() < 2 || choices[0].algorithm->serves(Collective::alltoallv) ||
        choices[0].seconds > 0.9 * choices[1].seconds)
      break;
    longest = bytes;
  }
  return longest;
}

std::string describe(const Choice& choice, const Layout& layout) {
  const Options& options = choice.options;
  std::string text(choice.algorithm->name);
  if (choice.algorithm->has(Algorithm::kLeaders))
    text += fmt::format(", {} leader{}", options.leaders, options.leaders == 1 ? "" : "s");
  if (choice.algorithm->has(Algorithm::kRadix) && layout.nodes() > 2)
    text += fmt::format(", {} across nodes", name_of(options.network));
  if (choice.algorithm->has(Algorithm::kRoutes) && options.routing.stepped) text += ", step by step";
  if (const auto& shapes = options.inside)
    text += fmt::format(", {}/{}/{} inside", name_of((*shapes)[0]), name_of((*shapes)[1]), name_of((*shapes)[2]));
  return text;
}

std::string name_of(Shape shape) {
  if (!shape.nests()) return shape == kChain ? "chain" : "binary";
  return shape == Shape{} ? "flat" : fmt::format("{}-nomial", 1 << shape.radix_bits);
}

std::vector<Shape> all_shapes() {
  std::vector<Shape> shapes = {Shape{}, kChain, kBinary};
  for (int bits = 1; 1 << bits <= kMostPeers; ++bits) shapes.push_back(knomial(bits));
  return shapes;
}

}  // namespace tutti
