// What communicators with the same ranks in the same order share: their layout and their schedules.
#pragma once

#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "algorithms/selector.hpp"
#include "engine/context.hpp"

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

class Group {
 public:
  /// `places` are those of all processes.
  Group(std::vector<Process> processes, Process self, std::span<const Place> places);

  [[nodiscard]] const Members& members() const { return members_; }
  [[nodiscard]] const Layout& layout() const { return layout_; }

  /// Thread-safe. Builds the schedule unless a recent call had it.
  std::shared_ptr<const Program> program(const Call& call, const CostModel& model, const Preferences& preferences);

 private:
  const Choice& choose(const Signature& signature, const CostModel& model, const Preferences& preferences);

  Members members_;
  Layout layout_;
  std::mutex lock_;
  std::unordered_map<std::uint64_t, Choice> choices_;
  std::list<std::pair<std::uint64_t, std::shared_ptr<const Program>>> programs_;  // Latest first, each with its hash.
  std::unordered_map<std::uint64_t, decltype(programs_)::iterator> by_hash_;
  std::size_t cached_steps_ = 0;
};

}  // namespace tutti
