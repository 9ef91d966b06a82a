#include "cli/explain.hpp"

#include <fmt/format.h>

#include <bit>
#include <set>

#include "algorithms/offload_cost.hpp"
#include "cli/even_call.hpp"
#include "cli/words.hpp"
#include "communicator/plans.hpp"
#include "communicator/profile.hpp"
#include "links/refuse.hpp"
#include "schedule/checker.hpp"

namespace tutti::cli {
namespace {

using links::refuse;

constexpr std::int64_t kMostRanks = 1 << 17, kMostRanksPerNode = 1 << 10, kMostCheckedRanks = 1 << 12;
/// The shortest segments of anything longer could not be counted.
constexpr std::uint64_t kMostExplainedBytes = std::uint64_t{64} << 30;
/// Steps, operands and peers. The checker holds those of all ranks, in a few gigabytes at this many.
constexpr std::size_t kMostCheckedEntries = 32'000'000;

Layout layout_of(const ExplainOptions& options, const Settings& settings) {
  const std::int64_t ranks = std::int64_t{options.nodes} * options.ranks_per_node;
  if (ranks > kMostRanks) refuse("that makes {} ranks, and there may be up to {}", ranks, kMostRanks);
  if (options.check && ranks > kMostCheckedRanks)
    refuse("--check takes up to {} ranks, not {}", kMostCheckedRanks, ranks);
  if (std::int64_t{options.sockets_per_node} * options.caches_per_socket > options.ranks_per_node)
    refuse("a node has more sockets or caches than its {}", count_text(options.ranks_per_node, "rank"));
  for (const auto& [flag, rank] : {std::pair("--root", options.root), std::pair("--rank", options.rank)})
    if (rank >= ranks) refuse("{} is {}, but the ranks are 0 to {}", flag, rank, ranks - 1);
  if (settings.node_map.empty())
    return Layout::regular(options.nodes, options.ranks_per_node, options.sockets_per_node, options.caches_per_socket);
  std::vector<Place> places(ranks);
  for (std::size_t rank = 0; rank < places.size(); ++rank)
    places[rank] = settings.node_map[rank % settings.node_map.size()];
  return Layout(places);
}

const Reduction& reduction_of(const ExplainOptions& options) {
  const std::vector<Type> types = all_values<Type>(kTypeCount);
  const Reduction* reduction = find_reduction(parse_type(options.type, types), parse_op(options.op));
  if (reduction == nullptr) refuse("{} is not defined on {}", options.op, options.type);
  return *reduction;
}

/// The call as the front ends hand it on, for every rank.
class Calls {
 public:
  Calls(const ExplainOptions& options, Collective collective, const Layout& layout, const Compression& compression)
      : reduction_(reduction_of(options)),
        even_(collective, layout.size(), reduction_.element_bytes, checked(options.bytes)),
        lengths_(layout.size(), even_.block_bytes()) {
    if (options.root != 0 && !is_rooted(collective)) refuse("{} has no root", name_of(collective));
    Signature& common = shared_.signature = {.root = options.root, .collective = collective};
    if (!has_private_lengths(collective))
      common.bytes = has_total_length(collective) ? even_.longest_bytes() : even_.block_bytes();
    if (reduces(collective)) {
      common.op = reduction_.op;
      common.type = reduction_.type;
      shared_.reduction = &reduction_;
    }
    compression.apply(shared_, layout.size(), layout.nodes() > 1);
  }

  [[nodiscard]] const Signature& signature() const { return shared_.signature; }
  [[nodiscard]] const EvenCall& even() const { return even_; }

  [[nodiscard]] Call of(Rank rank) const {
    Call call = shared_;
    if (even_.collective == Collective::reduce_scatter) {
      call.received = lengths_;
    } else if (has_total_length(even_.collective) || has_private_lengths(even_.collective)) {
      call.sent = std::span(lengths_).first(even_.input_blocks(rank, signature().root));
      call.received = std::span(lengths_).first(even_.output_blocks(rank, signature().root));
    }
    return call;
  }

 private:
  static std::uint64_t checked(const std::string& text) {
    const std::uint64_t bytes = parse_bytes(text);
    if (bytes < 1 || bytes > kMostExplainedBytes)
      refuse("--bytes: '{}' is not from 1 byte to {}", text, size_text(kMostExplainedBytes));
    return bytes;
  }

  const Reduction& reduction_;
  EvenCall even_;
  std::vector<std::uint64_t> lengths_;
  Call shared_;  // All but the lengths.
};

/// The first `count` rivals, and beyond those the best form of each other algorithm.
std::string list_choices(const std::vector<Choice>& choices, const Layout& layout, std::size_t count) {
  std::string text = fmt::format("  {:>12}{:>9}  {}\n", "estimate, us", "ratio", "algorithm");
  std::set<const Algorithm*> seen;
  std::size_t left_out = 0;
  for (std::size_t i = 0; i < choices.size(); ++i) {
    if (!seen.insert(choices[i].algorithm).second && i > count) {
      ++left_out;
      continue;
    }
    text += fmt::format("{} {:>12}{:>9.2f}  {}\n", i == 0 ? '>' : ' ', number_text(1e6 * choices[i].seconds),
                        choices[0].seconds > 0 ? choices[i].seconds / choices[0].seconds : 1.0,
                        describe(choices[i], layout));
  }
  return left_out == 0 ? text : fmt::format("{}  and {} more; --rivals lists them\n", text, left_out);
}

std::string notes_on(const Choice& choice, const Calls& calls, const Layout& layout, const Settings& settings) {
  const Collective collective = calls.signature().collective;
  const std::string& forced = settings.preferences.algorithm[static_cast<int>(collective)];
  std::string text;
  if (settings.disabled[static_cast<int>(collective)]) text += "--disable leaves this call to the host MPI.\n";
  if (!forced.empty())
    text += fmt::format(forced == choice.algorithm->name
                            ? fmt::runtime("--algorithm asks for {}.\n")
                            : fmt::runtime("{} does not apply here, so --algorithm is passed over.\n"),
                        forced);
  if (choice.options.routing.plan != nullptr)
    text += fmt::format("The estimates do not know the plan's links. It is followed from blocks of {} bytes.\n",
                        settings.preferences.plan_from_bytes);
  else if (has_private_lengths(collective))
    text += "No rank knows all the lengths, so the estimates leave them out.\n";
  if (forced.empty() && layout.nodes() == 1 && calls.even().block_bytes() <= kMaxSegmentBytes / 2)
    text += "On one node, a call this short may take the short path, which needs no schedule.\n";
  return text;
}

std::string offload_text(const Calls& calls, const Layout& layout, const CostModel& model, const Settings& settings) {
  const int cores = std::max(settings.offload_cores, 1), width = layout.widest_node();
  const std::string title =
      fmt::format("Giving up {} of a node's {} (--offload-cores {})", cores, count_text(width, "core"), cores);
  if (cores >= width) return title + " leaves none to compute.\n";
  const OffloadCost cost =
      cost_of_offload(layout, as_chosen_for(calls.signature()), static_cast<double>(calls.even().block_bytes()), model,
                      settings.preferences, cores);
  const auto us = [](double seconds) { return number_text(1e6 * seconds); };
  const std::string price =
      fmt::format("{}:\n  computing takes {:.1f}% longer, and the helpers do the non-blocking call in {} us\n", title,
                  100 * (cost.stretch - 1), us(cost.background));
  const auto payoff = cost.payoff();
  if (!payoff) return price + "  it does not pay, however long a rank computes between start and wait\n";
  return fmt::format(
      "{}  it pays if a rank computes for {} to {} us between start and wait; at {} us it saves {:.1f}% of the time\n",
      price, us(payoff->least), us(payoff->most), us(payoff->best),
      100 * (1 - cost.dedicated(payoff->best) / cost.shared(payoff->best)));
}

void check(const Choice& choice, const Calls& calls, const Layout& layout) {
  std::vector<Call> all;
  std::vector<Schedule> schedules;
  std::size_t entries = 0;
  for (Rank rank = 0; rank < layout.size(); ++rank) {
    const Schedule& schedule = schedules.emplace_back(
        choice.algorithm->build({layout, rank, all.emplace_back(calls.of(rank)), choice.options}));
    entries += schedule.steps.size() + schedule.operands.size() + schedule.peers.size();
    if (entries > kMostCheckedEntries)
      refuse("the schedules of {} ranks are too large to check; use fewer", layout.size());
  }
  if (const auto fault = find_fault(layout, all, schedules, choice.options.keeps_order()))
    throw std::logic_error("the schedules are wrong, which is a bug in Tutti: " + *fault);
}

}  // namespace

void explain(const ExplainOptions& options, const Settings& settings, std::ostream& out) {
  const Collective collective = parse_collective(options.collective);
  const Layout layout = layout_of(options, settings);
  if (layout.widest_node() > kMostRanksPerNode)
    refuse("a node has {} ranks, and may have up to {}", layout.widest_node(), kMostRanksPerNode);
  const Calls calls(options, collective, layout, settings.compression);
  CostModel model = settings.profile.empty() ? CostModel() : load_profile(settings.profile, true);
  model.caches = Surroundings().caches;
  const Plans plans(settings.plan_files, 0, layout.size(), [](std::span<char>) {});
  Preferences preferences = settings.preferences;
  preferences.routing.plan = plans.find(calls.signature());
  const bool has_plan = preferences.routing.plan != nullptr;
  const std::vector<std::uint64_t> lengths(
      has_plan && has_private_lengths(collective) ? layout.size() * layout.size() : 0, calls.even().block_bytes());
  preferences.routing.lengths = lengths;
  const std::vector<Choice> choices =
      rank_choices(layout, has_plan ? calls.signature() : as_chosen_for(calls.signature()), model, preferences);
  const Choice& choice = choices.at(0);

  out << describe(calls.signature(), false);
  if (calls.even().most_blocks() > 1) out << " in blocks of " << calls.even().block_bytes() << " bytes,";
  out << fmt::format(" on {} over {}\n\n", count_text(layout.size(), "rank"), count_text(layout.nodes(), "node"))
      << (settings.profile.empty() ? "Default rates; --profile takes those that `tutti tune` has measured"
                                   : "Rates from " + settings.profile)
      << ":\n"
      << rates_text(model) << "\nChoice: " << describe(choice, layout) << '\n'
      << notes_on(choice, calls, layout, settings) << '\n'
      << list_choices(choices, layout, options.rivals) << '\n'
      << offload_text(calls, layout, model, settings) << "\nRank " << options.rank << " has "
      << print(choice.algorithm->build({layout, options.rank, calls.of(options.rank), choice.options}), options.steps)
      << std::flush;
  if (!options.check) return;
  check(choice, calls, layout);
  out << fmt::format("\nChecked {}: the result is right, with no deadlock and no race.\n",
                     count_text(layout.size(), "schedule"));
}

}  // namespace tutti::cli
