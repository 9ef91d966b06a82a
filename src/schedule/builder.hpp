// How algorithms write schedules.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "schedule/schedule.hpp"

namespace tutti {

/// Takes down where data comes from and where it goes, and works out the rest: the tags, the order that in-place calls
/// need, which short messages travel as one, and which results can be made where they are wanted.
///
/// Two ranks must name the messages between them in the same order and in the same stages.
class ScheduleBuilder {
 public:
  /// `compressed` must be set if any data will be labelled.
  ScheduleBuilder(int ranks, Pacing pacing, const Reduction* reduction, bool compressed = false);

  /// What a region holds when the call starts.
  static Value read(const Region& region) { return {region}; }

  Value receive(Rank from, std::uint64_t bytes, Encoding encoding = Encoding::exact);
  /// As `receive` and `store`, in half the memory. It must be the stage's only message from that rank, and no step may
  /// read what the target held at the start. Returns the step.
  StepIndex receive_into(Rank from, const Region& target);
  /// Several peers must all be on the sender's node, and get the same messages as each other throughout a stage.
  /// Returns the step.
  StepIndex send(const Value& value, std::span<const Rank> to);
  StepIndex send(const Value& value, Rank to) { return send(value, {&to, 1}); }
  /// Folds the terms as their joins say. A single term is cast, if it has another encoding.
  Value reduce(std::span<const Value> terms, Encoding encoding = Encoding::exact);
  Value cast(const Value& value, Encoding encoding) {
    return value.encoding == encoding ? value : recast(value, encoding);
  }
  void store(const Value& value, const Region& target);

  /// Holds a step back until all of an earlier one is done.
  void after(StepIndex step, StepIndex earlier);

  /// Gives up the bound on memory: see Pacing::kWhole.
  void hold_whole_results() { schedule_.pacing.window = Pacing::kWhole; }

  /// Short messages between the same ranks travel as one within a stage, so none of them may depend on another.
  void next_stage() { stage_start_ = static_cast<StepIndex>(schedule_.steps.size()); }

  /// The encoding of a sum that more terms will join at the same level.
  [[nodiscard]] Encoding partial() const { return partial_; }

  /// A part of a result may be read only if the result is no longer than this.
  [[nodiscard]] std::uint32_t segment_bytes() const { return schedule_.pacing.segment_bytes; }

  Schedule finish() &&;

 private:
  /// The messages to or from one peer.
  struct Link {
    std::uint32_t messages = 0;
    StepIndex last = kNoStep;  // It may grow while its stage lasts.
  };
  static constexpr int kPageRanks = 64;
  using Page = std::vector<std::array<Link, 2>>;

  Link& link(Step::Action action, Rank peer);
  /// Finds or adds the step that carries a value, and returns the value's place in it.
  Value message(Step::Action action, std::span<const Rank> peers, std::uint64_t bytes, Encoding encoding);
  StepIndex add_step(Step::Action action, std::uint64_t bytes, Encoding encoding);
  Value recast(Value value, Encoding encoding);
  void add_operand(StepIndex step, const Value& value);
  template <class Entry>
  Entry& append(std::vector<Entry>& table);
  void list_ports();

  Schedule schedule_;
  Encoding partial_;
  int ranks_;
  std::vector<Page> links_;              // Paged, so that a rank with few peers pays little for many ranks.
  std::vector<StepIndex> operand_step_;  // Whose each of schedule_.operands is, until finish() groups them.
  std::vector<std::pair<StepIndex, Dependency>> orders_;
  StepIndex stage_start_ = 0;
  bool interleaved_ = false;  // Whether some step's operands do not lie side by side.
};

}  // namespace tutti
