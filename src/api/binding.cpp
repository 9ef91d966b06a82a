#include "api/binding.hpp"

#include <fmt/format.h>

#include <numeric>

#include "tutti/error.hpp"

namespace tutti {
namespace {

template <class... Values>
[[noreturn]] void refuse(const Description& description, fmt::format_string<Values...> format, Values&&... values) {
  throw Error(Error::Kind::argument, fmt::format("{}: {}", name_of(description.collective),
                                                 fmt::format(format, std::forward<Values>(values)...)));
}

void expect(const Description& description, const char* buffer, std::size_t bytes, std::size_t wanted) {
  if (bytes != wanted)
    refuse(description, "the {} has {} elements and must have {}", buffer, bytes / description.element_bytes,
           wanted / description.element_bytes);
}

std::size_t bytes_of(const Description& description, std::size_t buffer, const void* blocks, Counts counts) {
  return blocks == nullptr ? buffer : std::reduce(counts.begin(), counts.end()) * description.element_bytes;
}

Strided joined(std::span<const View> blocks, std::span<const std::uint64_t> lengths) {
  std::vector<Strided::Field> fields;
  fields.reserve(blocks.size());
  for (std::size_t i = 0; i < blocks.size(); ++i)
    fields.push_back({reinterpret_cast<std::intptr_t>(blocks[i].address), 1, Strided::run(lengths[i])});
  return Strided::sequence(fields);
}

}  // namespace

void Binding::bind(const Description& description, Form form, Rank me, int ranks) {
  using enum Collective;
  bind_sizes(description, form, me, ranks);
  if (given_ == 0 || room_ == 0 || description.in_blocks != nullptr) return;
  const Collective kind = description.collective;
  const std::byte *in = description.in.data(), *out = description.out.data();
  call.in_place = kind == allgather || kind == allgatherv ? in == buffers.output[me].address
                                                          : in == out && (reduces(kind) || kind == alltoall);
  if (!call.in_place && description.out_blocks == nullptr && std::less()(in, out + room_) &&
      std::less()(out, in + given_))
    refuse(description, "the input and the output overlap");
}

void Binding::bind_sizes(const Description& description, Form form, Rank me, int ranks) {
  using enum Collective;
  const Collective kind = description.collective;
  if (description.root < 0 || description.root >= ranks)
    refuse(description, "the root is {} in a communicator of {} ranks", description.root, ranks);
  if (description.element_bytes == 0) refuse(description, "an element has no bytes");
  const bool is_root = me == description.root;
  const bool sends = kind != bcast && (is_root || !scatters(kind));
  const bool receives = is_root || (!gathers(kind) && kind != reduce);
  auto* in = const_cast<std::byte*>(description.in.data());
  std::byte* out = description.out.data();
  const std::size_t given = given_ =
      sends ? bytes_of(description, description.in.size(), description.in_blocks, description.in_counts) : 0;
  const std::size_t room = room_ =
      receives ? bytes_of(description, description.out.size(), description.out_blocks, description.out_counts) : 0;
  if ((description.in_blocks != nullptr && kind != scatterv && kind != alltoallv && kind != reduce_scatter) ||
      (description.out_blocks != nullptr && kind != gatherv && kind != allgatherv && kind != alltoallv))
    refuse(description, "only a buffer with counts may be given as separate blocks");

  call = {{.root = description.root, .collective = kind, .form = form}};
  buffers = {{{in}}, {{out}}};
  std::uint64_t& bytes = call.signature.bytes;
  const auto deal = [&](Blocks& blocks, const char* name, std::size_t size) {
    expect(description, name, size, bytes * ranks);
    blocks.stride = static_cast<std::int64_t>(bytes);
  };
  const auto cut = [&](Side& side, Blocks& blocks, Counts counts, const char* name, std::size_t size) {
    if (std::ssize(counts) != ranks) refuse(description, "there are {} counts for {} ranks", counts.size(), ranks);
    side.lengths.clear();
    side.views.clear();
    const std::byte* const* apart = &side == &input_ ? description.in_blocks : description.out_blocks;
    std::size_t total = 0;
    for (const std::size_t count : counts) {
      if (count > (size - total) / description.element_bytes)
        refuse(description, "the counts add up to more than the {} has", name);
      side.views.push_back(
          {apart != nullptr ? const_cast<std::byte*>(apart[side.views.size()]) : blocks.first.address + total});
      total += side.lengths.emplace_back(count * description.element_bytes);
    }
    expect(description, name, size, total);
    blocks.table = side.views.data();
    return std::span<const std::uint64_t>(side.lengths);
  };
  const auto single = [](Side& side, std::uint64_t length) {
    return std::span<const std::uint64_t>(side.lengths = {length});
  };

  switch (kind) {
    case barrier: break;
    case bcast: bytes = room; break;
    case gather:
    case allgather:
      bytes = given;
      if (receives) deal(buffers.output, "output", room);
      break;
    case scatter:
      bytes = room;
      if (sends) deal(buffers.input, "input", given);
      break;
    case alltoall:
      bytes = given / description.element_bytes / ranks * description.element_bytes;
      deal(buffers.input, "input", given);
      deal(buffers.output, "output", room);
      break;
    case gatherv:
    case allgatherv:
      call.sent = single(input_, given);
      if (receives) call.received = cut(output_, buffers.output, description.out_counts, "output", room);
      if (receives) expect(description, "input", given, call.received[me]);
      if (kind == allgatherv) bytes = room;
      break;
    case scatterv:
      call.received = single(output_, room);
      if (sends) call.sent = cut(input_, buffers.input, description.in_counts, "input", given);
      if (sends) expect(description, "output", room, call.sent[me]);
      break;
    case alltoallv:
    case alltoallw:
      call.sent = cut(input_, buffers.input, description.in_counts, "input", given);
      call.received = cut(output_, buffers.output, description.out_counts, "output", room);
      expect(description, "rank's own output block", call.received[me], call.sent[me]);
      break;
    case reduce_scatter_block:
      bytes = room;
      expect(description, "input", given, bytes * ranks);
      break;
    case reduce_scatter:
      bytes = given;
      call.received = cut(input_, buffers.input, description.in_counts, "input", given);
      buffers.input.table = nullptr;
      if (description.in_blocks != nullptr)
        buffers.input.first = {nullptr, &(joined_ = joined(input_.views, call.received))};
      expect(description, "output", room, call.received[me]);
      break;
    case reduce:
    case allreduce:
    case scan:
    case exscan:
      bytes = given;
      if (receives) expect(description, "output", room, given);
  }
  if (!reduces(kind)) return;
  call.reduction = find_reduction(description.type, description.op);
  if (call.reduction == nullptr || call.reduction->element_bytes != description.element_bytes)
    refuse(description, "{} is not defined on {}", name_of(description.op), name_of(description.type));
  call.signature.type = description.type;
  call.signature.op = description.op;
}

void Binding::compress(const Description& description, Compression compression, int ranks, bool spans_nodes) {
  if (description.format)
    compression = {encoding_of(*description.format), 0, std::bitset<kCollectives>().set(), compression.inside};
  compression.apply(call, ranks, spans_nodes);
  if (call.signature.wire == Encoding::exact) return;
  types_.assign(ranks, description.type);
  buffers.types = types_.data();
  if (description.feedback != nullptr) feed_back(*description.feedback, description);
}

void Binding::feed_back(ErrorFeedback& feedback, const Description& description) {
  if (call.reduction == nullptr) refuse(description, "error feedback applies only to sums");
  // Written only once, since another thread may be running the last call with it.
  if (!feedback.call_) feedback.call_ = call.signature.words();
  if (*feedback.call_ != call.signature.words())
    refuse(description, "this error feedback belongs to {}; use another for {}",
           describe(Signature::from(*feedback.call_), false), describe(call.signature, false));
  buffers.residuals = &feedback.residuals_;
}

}  // namespace tutti
