#include "python/order.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <numeric>

#include "communicator/compression.hpp"
#include "links/text.hpp"
#include "python/divide.hpp"
#include "schedule/call.hpp"
#include "tutti/error.hpp"

namespace tutti::python {
namespace {

using enum Collective;
using links::index_of;

/// The names of an enumeration's first values.
template <class Enumeration, std::size_t count>
std::vector<std::string_view> names_of() {
  std::vector<std::string_view> names(count);
  for (std::size_t i = 0; i < count; ++i) names[i] = name_of(static_cast<Enumeration>(i));
  return names;
}

std::span<std::byte> whole(const Side& side) {
  return side.is_list || side.arrays.empty() ? std::span<std::byte>() : side.arrays.front().bytes();
}

std::byte* const* blocks_of(Side& side) {
  if (!side.is_list) return nullptr;
  side.blocks.clear();
  for (const Array& array : side.arrays) side.blocks.push_back(array.bytes().data());
  return side.blocks.data();
}

}  // namespace

void Order::set_collective(std::string_view name) {
  static const auto kNames = names_of<Collective, kCollectives>();
  call_.collective = static_cast<Collective>(index_of("collective", name, kNames));
}

void Order::set_op(std::string_view name) {
  // No array has the pairs that the last two operations take. An average is a sum.
  static const auto kNames = [] {
    auto names = names_of<Op, static_cast<std::size_t>(Op::min_location)>();
    names.emplace_back("avg");
    return names;
  }();
  const std::size_t index = index_of("operation", name, kNames);
  averages_ = index == kNames.size() - 1;
  call_.op = averages_ ? Op::sum : static_cast<Op>(index);
}

void Order::set_format(std::string_view name) {
  call_.format = static_cast<Format>(index_of("format", name, kFormatNames));
}

void Order::refuse(std::string_view why) const {
  throw Error(Error::Kind::argument, fmt::format("{}: {}", name_of(call_.collective), why));
}

/// Only the root of a gather or a scatter knows whether its blocks are even, so those always take the form with counts.
void Order::choose_form(int ranks) {
  Collective& kind = call_.collective;
  const bool uneven = in.is_uneven() || out.is_uneven();
  if ((in.is_uneven() && !deals(kind)) || (out.is_uneven() && !collects(kind)))
    refuse("a list was given where one array is expected");
  if (!uneven && !gathers(kind) && !scatters(kind)) {
    if (kind == reduce_scatter) kind = reduce_scatter_block;
    return;
  }
  const auto count = [&](Side& side) {
    if (side.is_list) {
      if (std::ssize(side.arrays) != ranks)
        refuse(fmt::format("the list has {} arrays for {} ranks", side.arrays.size(), ranks));
      if (!side.counts.empty()) refuse("a list of arrays takes no counts");
      for (const Array& array : side.arrays) side.counts.push_back(array.size());
    } else if (side.counts.empty()) {
      const std::size_t size = side.arrays.empty() ? 0 : side.arrays.front().size();
      if (size % ranks != 0) refuse(fmt::format("{} elements do not divide among {} ranks", size, ranks));
      side.counts.assign(ranks, size / ranks);
    }
  };
  if (deals(kind)) count(in);
  if (collects(kind)) count(out);
  kind = kind == gather      ? gatherv
         : kind == scatter   ? scatterv
         : kind == allgather ? allgatherv
         : kind == alltoall  ? alltoallv
                             : kind;
}

void Order::choose_type() {
  const Side& some = out.arrays.empty() ? in : out;
  const Element element = some.arrays.empty() ? Element() : some.arrays.front().element();
  for (const Side* side : {&in, &out})
    for (const Array& array : side->arrays)
      if (array.element() != element) refuse("the arrays have different element types");
  call_.element_bytes = element.bytes();
  call_.type = element.type().value_or(Type::uint8);
  if (!reduces(call_.collective)) return;
  if (!element.type()) refuse(fmt::format("these {}-bit elements can be moved but not reduced", element.bits));
  if (!element.is_bool()) return;
  if (averages_) refuse("avg is not defined on bool");
  // The bytes must stay 0 or 1.
  if (call_.op == Op::sum) call_.op = Op::logical_or;
}

bool Order::is_own_block(const Array& input, Rank me) const {
  if ((call_.collective != allgather && call_.collective != allgatherv) || out.arrays.empty()) return false;
  if (out.is_list) return input.bytes().data() == out.arrays[me].bytes().data();
  const auto before = out.counts.begin() + std::min<std::ptrdiff_t>(me, std::ssize(out.counts));
  const std::size_t first = out.counts.empty() ? me * input.size() : std::reduce(out.counts.begin(), before);
  return input.bytes().data() - whole(out).data() == static_cast<std::ptrdiff_t>(first * call_.element_bytes);
}

/// A sum of float16 soon overflows, and the other types have the range to spare.
bool Order::divides_first() const { return averages_ && call_.type == Type::float16; }

bool Order::reads_output(Rank me) const {
  return in_place || call_.collective == exscan || (call_.collective == bcast && me == root);
}

bool Order::clashes(const Array& input, Rank me) const {
  const auto overlaps = [&](const Array& output) { return input.overlaps(output); };
  return std::ranges::any_of(out.arrays, overlaps) && !is_own_block(input, me);
}

void Order::check(Rank me, int ranks) {
  if (averages_ && (call_.collective == scan || call_.collective == exscan)) refuse("avg is not defined for a scan");
  choose_form(ranks);
  choose_type();
  receives_ = me == root ? call_.collective != bcast : call_.collective != reduce && call_.collective != gatherv;
}

void Order::stage(Rank me, int ranks) {
  for (Array& output : out.arrays)
    if (!output.is_adjacent() || (in_place && divides_first())) output.stage(reads_output(me));
  for (Array& input : in.arrays)
    if (!input.is_adjacent() || divides_first() || clashes(input, me)) input.stage(true);
  if (divides_first())
    for (const Array& input : (in_place ? out : in).arrays) divide(call_.type, input.bytes(), ranks);
}

Description Order::describe() {
  call_.in = whole(in_place ? out : in);
  call_.out = whole(out);
  call_.root = root;
  call_.in_counts = in.counts;
  call_.out_counts = out.counts;
  call_.in_blocks = blocks_of(in);
  call_.out_blocks = blocks_of(out);
  call_.feedback = feedback.get();
  return call_;
}

void Order::finish(int ranks) const {
  if (!receives_) return;
  for (const Array& output : out.arrays) {
    if (averages_ && !divides_first()) divide(call_.type, output.bytes(), ranks);
    output.write_back();
  }
}

bool Order::has_work_at_end() const {
  return averages_ || std::ranges::any_of(out.arrays, std::mem_fn(&Array::is_staged));
}

bool Order::suits_gpu(Rank me) const {
  const auto lies_well = [](const Array& array) { return array.is_on_gpu() && array.is_adjacent(); };
  const auto is_usable = [&](const Array& input) { return lies_well(input) && !clashes(input, me); };
  return !feedback && !(reduces(call_.collective) && in.is_list) &&
         !(averages_ && (divides_first() || call_.type < Type::float16)) &&
         std::ranges::all_of(out.arrays, lies_well) && std::ranges::all_of(in.arrays, is_usable);
}

void Order::finish_on_gpu(int ranks, cuda::Lane& lane) const {
  if (receives_ && averages_) lane.divide(call_.type, whole(out), ranks);
}

void Order::leave_gpu(Rank me, cuda::Lane& lane, cuda::HostPool& pool) {
  for (Array& input : in.arrays) input.leave_gpu(lane, pool, true);
  for (Array& output : out.arrays) output.leave_gpu(lane, pool, reads_output(me));
}

void Order::return_to_gpu(cuda::Lane& lane) {
  if (receives_)
    for (const Array& output : out.arrays) output.return_to_gpu(lane);
  lane.synchronize();
  for (Side* side : {&in, &out})
    for (Array& array : side->arrays) array.release();
}

}  // namespace tutti::python
