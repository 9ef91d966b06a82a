#include "schedule/builder.hpp"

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

ScheduleBuilder::ScheduleBuilder(int ranks, Pacing pacing, const Reduction* reduction)
    : partial_(reduction != nullptr && reduction->partial_bytes != reduction->element_bytes ? Encoding::partial
                                                                                            : Encoding::exact),
      links_(ranks / kPageRanks + 1) {
  schedule_.reduction = reduction;
  schedule_.pacing = pacing;
  if (reduction == nullptr) return;
  // Segments hold whole elements and start on cache lines, and fit a slot even when widened.
  const std::uint32_t grain = reduction->element_bytes * 64;
  const std::uint32_t most = kMaxSegmentBytes / reduction->partial_bytes * reduction->element_bytes;
  schedule_.pacing.segment_bytes = std::max(grain, std::min(pacing.segment_bytes, most) / grain * grain);
}

ScheduleBuilder::Link& ScheduleBuilder::link(Action action, Rank peer) {
  std::unique_ptr<Page>& page = links_[peer / kPageRanks];
  if (!page) page = std::make_unique<Page>();
  return (*page)[peer % kPageRanks][action == Action::send ? 1 : 0];
}

StepIndex ScheduleBuilder::add_step(Action action, const Region& target, Encoding encoding) {
  Step& step = schedule_.steps.emplace_back();
  step.action = action;
  step.target = target;
  step.encoding = encoding;
  return static_cast<StepIndex>(schedule_.steps.size()) - 1;
}

void ScheduleBuilder::add_operand(StepIndex step, const Value& value) {
  if (!schedule_.steps[step].folds && !operand_step_.empty() && operand_step_.back() == step &&
      continues(schedule_.operands.back(), value)) {
    schedule_.operands.back().region.bytes += value.region.bytes;
    return;
  }
  schedule_.operands.push_back(value);
  operand_step_.push_back(step);
}

Value ScheduleBuilder::message(Action action, std::span<const Rank> peers, std::uint64_t bytes, Encoding encoding) {
  const Link& first = link(action, peers.front());
  if (first.stage == stage_) {
    Step& open = schedule_.steps[first.last];
    const std::uint64_t used = schedule_.stored_bytes(open.encoding, open.target.bytes);
    const std::uint64_t total = used + schedule_.stored_bytes(encoding, bytes);
    if (total <= schedule_.pacing.segment_bytes) {
      open.encoding = Encoding::exact;  // A bundle is opaque bytes.
      open.target.bytes = total;
      return {{Storage::result, 0, used, bytes}, first.last, encoding};
    }
  }
  const Region result = {Storage::result, 0, 0, bytes};
  const StepIndex step = add_step(action, result, encoding);
  schedule_.steps[step].peers = {static_cast<std::uint32_t>(schedule_.peers.size()),
                                 static_cast<std::uint32_t>(peers.size())};
  for (const Rank peer : peers) {
    Link& state = link(action, peer);
    schedule_.peers.push_back({peer, state.messages});
    state = {state.messages + 1, step, stage_};
  }
  return {result, step, encoding};
}

Value ScheduleBuilder::receive(Rank from, std::uint64_t bytes, Encoding encoding) {
  return message(Action::receive, {&from, 1}, bytes, encoding);
}

StepIndex ScheduleBuilder::send(const Value& value, std::span<const Rank> to) {
  if (to.empty()) return kNoStep;
  const StepIndex step = message(Action::send, to, value.region.bytes, value.encoding).producer;
  add_operand(step, value);
  return step;
}

Value ScheduleBuilder::reduce(std::span<const Value> terms, Encoding encoding) {
  if (terms.size() == 1 && terms.front().encoding == encoding) return terms.front();
  const Region result = {Storage::result, 0, 0, terms.front().region.bytes};
  const StepIndex step = add_step(Action::compute, result, encoding);
  schedule_.steps[step].folds = true;
  for (const Value& term : terms) add_operand(step, term);
  return {result, step, encoding};
}

Value ScheduleBuilder::cast(Value value, Encoding encoding) {
  value.joins = 0;
  return reduce({&value, 1}, encoding);
}

void ScheduleBuilder::store(const Value& value, const Region& target) {
  const Value exact = cast(value, Encoding::exact);
  if (exact.producer == kNoStep && (exact.region == target || target.bytes == 0)) return;
  // Neighbouring pieces of one message become one copy.
  if (!operand_step_.empty() && exact.producer != kNoStep) {
    Region& last = schedule_.steps[operand_step_.back()].target;
    if (continues(last, target) && continues(schedule_.operands.back(), exact)) {
      last.bytes += target.bytes;
      return add_operand(operand_step_.back(), exact);
    }
  }
  add_operand(add_step(Action::compute, target, Encoding::exact), exact);
}

void ScheduleBuilder::after(StepIndex step, StepIndex earlier) {
  if (step != kNoStep && earlier != kNoStep) orders_.push_back({step, {earlier, true}});
}

Schedule ScheduleBuilder::finish() && {
  link_steps(schedule_, operand_step_, std::move(orders_));
  return std::move(schedule_);
}

}  // namespace tutti
