// What communicators with the same ranks in the same order share: their layout and their schedules.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <utility>
#include <vector>

#include "algorithms/selector.hpp"
#include "communicator/plans.hpp"
#include "engine/operation.hpp"

namespace tutti {

/// A schedule, with the call that it is for.
struct Program {
  Signature signature;
  bool in_place;
  std::vector<std::uint64_t> sent, received;
  Schedule schedule;

  [[nodiscard]] bool serves(const Call& call) const {
    return signature == call.signature && in_place == call.in_place &&
           std::equal(sent.begin(), sent.end(), call.sent.begin(), call.sent.end()) &&
           std::equal(received.begin(), received.end(), call.received.begin(), call.received.end());
  }
};

/// A program with an operation that has its tables, ready to run again.
struct Ready {
  std::shared_ptr<const Program> program;
  std::unique_ptr<Operation> operation;
};

class Group {
 public:
  /// `places` are those of all processes.
  Group(std::vector<Process> processes, Process self, std::span<const Place> places, Plans plans = {});
  /// The same ranks, with other plans.
  Group(const Group& group, Plans plans) : members_(group.members_), layout_(group.layout_), plans_(std::move(plans)) {}

  [[nodiscard]] const Members& members() const { return members_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }
  [[nodiscard]] const Plans& plans() const { return plans_; }
  /// Whether the call may follow a plan, for which its ranks must first learn each other's lengths.
  [[nodiscard]] bool needs_lengths(const Signature& signature, const Preferences& preferences) const;

  /// Thread-safe. Builds the schedule unless a recent call had it.
  std::shared_ptr<const Program> program(const Call& call, const CostModel& model, const Preferences& preferences);
  /// Builds the schedule of a call that has a plan, given its Routing::lengths.
  [[nodiscard]] std::shared_ptr<const Program> program(const Call& call, std::span<const std::uint64_t> lengths,
                                                       const CostModel& model, Preferences preferences) const;

  /// Thread-safe. See longest_combined_block, which this asks once.
  std::uint32_t longest_cell(const CostModel& model, const Preferences& preferences);

  /// Thread-safe. A short-lived team leaves its first call to the next, which most likely makes the same.
  Ready swap_spare(Ready ready) {
    const std::lock_guard hold(lock_);
    return std::exchange(spare_, std::move(ready));
  }

 private:
  [[nodiscard]] std::shared_ptr<const Program> build(const Call& call, const Choice& choice) const;
  const Choice& choose(const Signature& signature, const CostModel& model, const Preferences& preferences);

  Members members_;
  Layout layout_;
  Plans plans_;
  SpinLock lock_;
  Ready spare_;
  std::optional<std::uint32_t> longest_cell_;
  std::map<Signature::Words, Choice> choices_;
  std::list<std::pair<std::uint64_t, std::shared_ptr<const Program>>> programs_;  // Latest first, each with its hash.
  std::unordered_map<std::uint64_t, decltype(programs_)::iterator> by_hash_;
  std::size_t cached_steps_ = 0;
};

}  // namespace tutti
