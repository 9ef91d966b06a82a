#include "schedule/linker.hpp"

#include <tuple>
#include <utility>

namespace tutti {
namespace {

using Action = Step::Action;
using Orders = std::vector<std::pair<StepIndex, Dependency>>;

/// Points the steps at their places in a table of `count` entries that is sorted by the step that owns each.
template <class Owner>
void cut_slices(std::vector<Step>& steps, Slice Step::*slice, std::size_t count, const Owner& owner) {
  for (Step& step : steps) step.*slice = {};
  for (std::size_t i = 0; i < count; ++i) ++(steps[owner(i)].*slice).count;
  std::uint32_t next = 0;
  for (Step& step : steps) (step.*slice).first = std::exchange(next, next + (step.*slice).count);
}

/// Makes that table, in which one step's entries keep their order.
template <class Owner, class Entry>
auto group(std::vector<Step>& steps, Slice Step::*slice, std::size_t count, const Owner& owner, const Entry& entry) {
  std::vector<decltype(entry(0))> table(count);
  if (count == 0) return table;
  cut_slices(steps, slice, count, owner);
  for (std::size_t i = 0; i < count; ++i) table[(steps[owner(i)].*slice).first++] = entry(i);
  for (Step& step : steps) (step.*slice).first -= (step.*slice).count;
  return table;
}

void group_operands(Schedule& schedule, std::span<const StepIndex> operand_step) {
  const auto owner = [&](std::size_t i) { return operand_step[i]; };
  if (std::is_sorted(operand_step.begin(), operand_step.end()))
    return cut_slices(schedule.steps, &Step::operands, operand_step.size(), owner);
  schedule.operands = group(schedule.steps, &Step::operands, operand_step.size(), owner,
                            [&](std::size_t i) { return schedule.operands[i]; });
}

void group_dependencies(Schedule& schedule, const Orders& orders) {
  schedule.dependencies = group(
      schedule.steps, &Step::dependencies, orders.size(), [&](std::size_t i) { return orders[i].first; },
      [&](std::size_t i) { return orders[i].second; });
}

/// Makes each write wait for the steps that read what its target held at the start.
void order_writes_after_reads(const Schedule& schedule, Orders& orders) {
  struct Read {
    Region region;
    StepIndex step;
    std::uint64_t reach;  // The furthest end of this read and those before it in the block.
  };
  std::vector<Read> reads;
  for (StepIndex index = 0; index < std::ssize(schedule.steps); ++index)
    for (const Value& value : schedule.operands_of(schedule.steps[index]))
      if (value.producer == kNoStep && value.region.storage == Storage::output)
        reads.push_back({value.region, index, value.region.offset + value.region.bytes});
  if (reads.empty()) return;
  std::sort(reads.begin(), reads.end(), [](const Read& a, const Read& b) {
    return std::tie(a.region.block, a.region.offset) < std::tie(b.region.block, b.region.offset);
  });
  for (std::size_t i = 1; i < reads.size(); ++i)
    if (reads[i].region.block == reads[i - 1].region.block)
      reads[i].reach = std::max(reads[i].reach, reads[i - 1].reach);

  for (StepIndex index = 0; index < std::ssize(schedule.steps); ++index) {
    const Region& target = schedule.steps[index].target;
    if (target.storage != Storage::output) continue;
    auto read = std::partition_point(reads.begin(), reads.end(), [&](const Read& r) {
      return std::tie(r.region.block, r.reach) <= std::tie(target.block, target.offset);
    });
    // A read that starts at or after the target has passed each byte by the segment that overwrites it.
    for (; read != reads.end() && read->region.block == target.block &&
           read->region.offset < target.offset + target.bytes;
         ++read)
      orders.push_back({index, {read->step, read->region.offset < target.offset}});
  }
}

/// The step whose entire result is the only operand of `step`, if there is one.
StepIndex sole_source(const Schedule& schedule, const Step& step) {
  if (step.folds || step.operands.count != 1) return kNoStep;
  const Value& value = schedule.operands[step.operands.first];
  if (value.producer == kNoStep) return kNoStep;
  const Step& source = schedule.steps[value.producer];
  return source.target == value.region && source.encoding == value.encoding ? value.producer : kNoStep;
}

bool may_write_in_place_of(const Schedule& schedule, const Step& source, const Step& store) {
  // Two ranks that each receive only once their own send is done would wait for each other.
  if (source.action == Action::receive) return store.dependencies.count == 0;
  const auto shifted = [&, &to = store.target](const Value& value) {
    const Region& from = value.region;
    return from.storage == to.storage && from.block == to.block && from.offset != to.offset &&
           from.offset < to.offset + to.bytes && to.offset < from.offset + from.bytes;
  };
  const auto operands = schedule.operands_of(source);
  return std::none_of(operands.begin(), operands.end(), shifted);
}

/// Counts each result's readers, and marks the folds that have none, last first, so that they count as no readers.
void count_readers(Schedule& schedule, std::vector<StepIndex>& heir) {
  std::vector<Step>& steps = schedule.steps;
  const auto count = [&](const Step& reader) {
    for (Value& value : std::span(schedule.operands).subspan(reader.operands.first, reader.operands.count)) {
      if (value.producer == kNoStep) continue;
      Step& source = steps[value.producer];
      if (source.target.storage == Storage::result)
        ++source.readers;
      else
        value.region = source.target.part(value.region.offset, value.region.bytes);
    }
  };
  // A bundle may read a fold that comes after it, but a fold reads only earlier steps.
  for (const Step& step : steps)
    if (!step.folds) count(step);
  for (auto index = static_cast<StepIndex>(steps.size()) - 1; index >= 0; --index) {
    const Step& step = steps[index];
    if (!step.folds) continue;
    if (step.target.storage == Storage::result && step.readers == 0)
      heir[index] = kNoStep;
    else
      count(step);
  }
}

/// Lets a receive or a fold write straight into the output, and a fold straight into the message that carries it.
/// Returns, for each step, the step that now does its work, or none if nobody needs it.
std::vector<StepIndex> fuse(Schedule& schedule) {
  std::vector<Step>& steps = schedule.steps;
  std::vector<StepIndex> heir(steps.size());
  for (StepIndex index = 0; index < std::ssize(steps); ++index) {
    heir[index] = index;
    const StepIndex source = steps[index].action == Action::compute ? sole_source(schedule, steps[index]) : kNoStep;
    if (source == kNoStep || !may_write_in_place_of(schedule, steps[source], steps[index])) continue;
    steps[source].target = steps[index].target;
    heir[index] = source;
  }
  count_readers(schedule, heir);
  for (StepIndex index = 0; index < std::ssize(steps); ++index) {
    const StepIndex source = steps[index].action == Action::send ? sole_source(schedule, steps[index]) : kNoStep;
    if (source == kNoStep || !steps[source].folds || steps[source].readers != 1) continue;
    steps[index].folds = true;
    steps[index].operands = steps[source].operands;
    heir[source] = index;
  }
  return heir;
}

/// Removes the steps that others stand in for. Their operands stay in the table, unused.
void drop_fused(Schedule& schedule, std::vector<StepIndex> heir, Orders& orders) {
  std::vector<StepIndex> moved_to(heir.size());
  StepIndex kept = 0;
  for (StepIndex index = 0; index < std::ssize(heir); ++index)
    if (heir[index] == index) {
      moved_to[index] = kept;
      schedule.steps[kept++] = schedule.steps[index];
    }
  schedule.steps.resize(kept);
  for (StepIndex& step : heir)
    if (step != kNoStep) step = moved_to[step];
  for (Value& value : schedule.operands)
    if (value.producer != kNoStep) value.producer = heir[value.producer];
  for (auto& [step, dependency] : orders) {
    step = heir[step];
    dependency.step = heir[dependency.step];
  }
  std::erase_if(orders, [](const auto& order) { return order.first == kNoStep; });
}

/// Adds the operands' producers to the dependencies, and names each dependency once.
void complete_dependencies(Schedule& schedule) {
  std::vector<Dependency> all;
  all.reserve(schedule.dependencies.size() + schedule.operands.size());
  std::vector<StepIndex> owners;
  owners.reserve(all.capacity());
  std::vector<std::uint32_t> last_entry(schedule.steps.size(), ~0U);
  for (StepIndex index = 0; index < std::ssize(schedule.steps); ++index) {
    Step& step = schedule.steps[index];
    const auto first = static_cast<std::uint32_t>(all.size());
    const auto add = [&](Dependency dependency) {
      if (dependency.step == kNoStep || dependency.step == index) return;
      std::uint32_t& entry = last_entry[dependency.step];
      if (entry == ~0U || entry < first) {
        entry = static_cast<std::uint32_t>(all.size());
        all.push_back(dependency);
        owners.push_back(index);
      }
      all[entry].whole |= dependency.whole;
    };
    for (const Value& value : schedule.operands_of(step)) add({value.producer, false});
    for (const Dependency dependency : schedule.dependencies_of(step)) add(dependency);
    step.dependencies = {first, static_cast<std::uint32_t>(all.size()) - first};
  }
  schedule.successors = group(
      schedule.steps, &Step::successors, all.size(), [&](std::size_t i) { return all[i].step; },
      [&](std::size_t i) { return owners[i]; });
  schedule.dependencies = std::move(all);
}

void describe_steps(Schedule& schedule) {
  std::vector<StepIndex> feeding;
  const std::uint64_t segment = schedule.pacing.segment_bytes;
  for (StepIndex index = 0; index < std::ssize(schedule.steps); ++index) {
    Step& step = schedule.steps[index];
    if (step.target.bytes > segment) step.segments = static_cast<std::uint32_t>((step.target.bytes - 1) / segment + 1);
    step.feeds_peer = step.action == Action::send;
    if (step.feeds_peer) feeding.push_back(index);
  }
  while (!feeding.empty()) {
    const Step& step = schedule.steps[feeding.back()];
    feeding.pop_back();
    for (const Dependency dependency : schedule.dependencies_of(step))
      if (!std::exchange(schedule.steps[dependency.step].feeds_peer, true)) feeding.push_back(dependency.step);
  }
}

}  // namespace

void link_steps(Schedule& schedule, std::span<const StepIndex> operand_step, Orders orders) {
  group_operands(schedule, operand_step);
  order_writes_after_reads(schedule, orders);
  group_dependencies(schedule, orders);
  drop_fused(schedule, fuse(schedule), orders);
  group_dependencies(schedule, orders);
  complete_dependencies(schedule);
  describe_steps(schedule);
}

}  // namespace tutti
