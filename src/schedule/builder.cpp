#include "schedule/builder.hpp"

#include <utility>

#include "schedule/linker.hpp"

namespace tutti {
namespace {

using Action = Step::Action;

bool continues(const Region& earlier, const Region& later) {
  return earlier.storage == later.storage && earlier.block == later.block &&
         earlier.offset + earlier.bytes == later.offset;
}

bool continues(const Value& earlier, const Value& later) {
  return earlier.producer == later.producer && earlier.encoding == Encoding::exact &&
         later.encoding == Encoding::exact && continues(earlier.region, later.region);
}

}  // namespace

ScheduleBuilder::ScheduleBuilder(int ranks, Pacing pacing, const Reduction* reduction, bool compressed)
    : partial_(reduction != nullptr && reduction->partial_bytes != reduction->element_bytes ? Encoding::partial
                                                                                            : Encoding::exact),
      ranks_(ranks),
      links_(ranks / kPageRanks + 1) {
  schedule_.reduction = reduction;
  schedule_.pacing = pacing;
  if (reduction == nullptr && !compressed) return;
  // Segments hold whole elements and blocks, start on cache lines, and fit a slot even when widened or labelled.
  const std::uint32_t grain = reduction != nullptr ? reduction->element_bytes * 64 : kLabelledGrain;
  std::uint32_t most = reduction != nullptr ? kMaxSegmentBytes / reduction->partial_bytes * reduction->element_bytes
                                            : kMaxSegmentBytes - std::uint32_t{kLabelBytes};
  // Longer ones are for a GPU, which has no slots.
  if (pacing.segment_bytes > kMaxSegmentBytes) most = pacing.segment_bytes;
  schedule_.pacing.segment_bytes = std::max(grain, std::min(pacing.segment_bytes, most) / grain * grain);
}

inline ScheduleBuilder::Link& ScheduleBuilder::link(Action action, Rank peer) {
  Page& page = links_[peer / kPageRanks];
  if (page.empty()) [[unlikely]]
    page = Page(std::min(ranks_, kPageRanks));
  return page[peer % kPageRanks][action == Action::send ? 1 : 0];
}

/// Most of a large schedule's time goes into touching fresh pages. A table that turns out to grow with the ranks
/// therefore takes its room at once, which costs nothing until it is used, and does not double its way there.
template <class Entry>
Entry& ScheduleBuilder::append(std::vector<Entry>& table) {
  constexpr std::size_t kFewEntries = 256, kEntriesPerRank = 8;
  if (table.size() == kFewEntries) table.reserve(kEntriesPerRank * kPageRanks * links_.size());
  return table.emplace_back();
}

StepIndex ScheduleBuilder::add_step(Action action, std::uint64_t bytes, Encoding encoding) {
  Step& step = append(schedule_.steps);
  step.action = action;
  step.target.bytes = bytes;
  step.encoding = encoding;
  return static_cast<StepIndex>(schedule_.steps.size()) - 1;
}

void ScheduleBuilder::add_operand(StepIndex step, const Value& value) {
  // The slice ends with the step's latest operand. If it has others among them, the linker puts that right.
  Slice& own = schedule_.steps[step].operands;
  const std::uint32_t end = own.first + own.count, next = static_cast<std::uint32_t>(schedule_.operands.size());
  if (!schedule_.steps[step].folds && own.count > 0 && continues(schedule_.operands[end - 1], value)) {
    schedule_.operands[end - 1].region.bytes += value.region.bytes;
    return;
  }
  interleaved_ |= own.count > 0 && end != next;
  own = {next - own.count, own.count + 1};
  append(schedule_.operands) = value;
  append(operand_step_) = step;
}

Value ScheduleBuilder::message(Action action, std::span<const Rank> peers, std::uint64_t bytes, Encoding encoding) {
  const Link& first = link(action, peers.front());
  if (first.last >= stage_start_) {
    Step& open = schedule_.steps[first.last];
    const std::uint64_t used = schedule_.stored_bytes(open.encoding, open.target.bytes);
    const std::uint64_t total = used + schedule_.stored_bytes(encoding, bytes);
    const bool known_lengths = encoding != Encoding::labelled && open.encoding != Encoding::labelled;
    if (known_lengths && std::max({total, bytes, open.target.bytes}) <= schedule_.pacing.segment_bytes) {
      open.encoding = Encoding::exact;  // A bundle is opaque bytes.
      open.target.bytes = total;
      return {{Storage::result, 0, used, bytes}, first.last, encoding};
    }
  }
  const StepIndex step = add_step(action, bytes, encoding);
  schedule_.steps[step].peers = {static_cast<std::uint32_t>(schedule_.peers.size()),
                                 static_cast<std::uint32_t>(peers.size())};
  for (const Rank peer : peers) {
    Link& state = link(action, peer);
    append(schedule_.peers) = {peer, state.messages};
    state = {state.messages + 1, step};
  }
  return {{Storage::result, 0, 0, bytes}, step, encoding};
}

[[gnu::flatten]] Value ScheduleBuilder::receive(Rank from, std::uint64_t bytes, Encoding encoding) {
  return message(Action::receive, {&from, 1}, bytes, encoding);
}

StepIndex ScheduleBuilder::receive_into(Rank from, const Region& target) {
  const StepIndex step = receive(from, target.bytes).producer;
  schedule_.steps[step].target = target;
  return step;
}

[[gnu::flatten]] StepIndex ScheduleBuilder::send(const Value& value, std::span<const Rank> to) {
  if (to.empty()) return kNoStep;
  const StepIndex step = message(Action::send, to, value.region.bytes, value.encoding).producer;
  add_operand(step, value);
  return step;
}

[[gnu::flatten]] Value ScheduleBuilder::reduce(std::span<const Value> terms, Encoding encoding) {
  if (terms.size() == 1 && terms.front().encoding == encoding) return terms.front();
  const std::uint64_t bytes = terms.front().region.bytes;
  const StepIndex step = add_step(Action::compute, bytes, encoding);
  schedule_.steps[step].folds = true;
  for (const Value& term : terms) add_operand(step, term);
  return {{Storage::result, 0, 0, bytes}, step, encoding};
}

Value ScheduleBuilder::recast(Value value, Encoding encoding) {
  value.joins = 0;
  return reduce({&value, 1}, encoding);
}

[[gnu::flatten]] void ScheduleBuilder::store(const Value& value, const Region& target) {
  if (value.encoding != Encoding::exact) return store(recast(value, Encoding::exact), target);
  if (value.producer == kNoStep && (value.region == target || target.bytes == 0)) return;
  // Neighbouring pieces of one message become one copy.
  if (!operand_step_.empty() && value.producer != kNoStep) {
    Region& last = schedule_.steps[operand_step_.back()].target;
    if (continues(last, target) && continues(schedule_.operands.back(), value)) {
      last.bytes += target.bytes;
      return add_operand(operand_step_.back(), value);
    }
  }
  const StepIndex step = add_step(Action::compute, target.bytes, Encoding::exact);
  schedule_.steps[step].target = target;
  add_operand(step, value);
}

void ScheduleBuilder::after(StepIndex step, StepIndex earlier) {
  if (step != kNoStep && earlier != kNoStep) append(orders_) = {step, {earlier, true}};
}

/// The tags to one peer count from zero, so each port's place follows from the numbers of messages.
void ScheduleBuilder::list_ports() {
  const std::array ports = {&schedule_.inbound, &schedule_.outbound};
  for (const int side : {0, 1}) {
    std::uint32_t total = 0;  // Replaces each link's count by the count of those before it.
    for (Page& page : links_)
      for (auto& peer : page) total += std::exchange(peer[side].messages, total);
    ports[side]->resize(total);
  }
  for (StepIndex index = 0; index < std::ssize(schedule_.steps); ++index) {
    const Step& step = schedule_.steps[index];
    for (std::uint32_t i = step.peers.first; i < step.peers.first + step.peers.count; ++i) {
      const Peer peer = schedule_.peers[i];
      (*ports[step.action == Action::send])[link(step.action, peer.rank).messages + peer.tag] = {peer, index, i};
    }
  }
}

Schedule ScheduleBuilder::finish() && {
  if (!interleaved_) operand_step_.clear();
  link_steps(schedule_, operand_step_, std::move(orders_));
  list_ports();
  return std::move(schedule_);
}

}  // namespace tutti
