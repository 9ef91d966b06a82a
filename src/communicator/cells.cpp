#include "communicator/cells.hpp"

#include <algorithm>
#include <cstring>

namespace tutti {
namespace {

constexpr unsigned kShortestPause = 8, kLongestPause = 256;
/// A communicator's first calls go direct: a program that makes only those would gain nothing from the first round.
constexpr unsigned kFirstPause = 2;

}  // namespace

Cells::Cells(int ranks, Rank me, std::uint32_t most_bytes)
    : ranks_(ranks), me_(me), most_bytes_(most_bytes), pause_(kFirstPause), next_pause_(kShortestPause) {}

bool Cells::are_due() {
  if (pause_ == 0) return true;
  --pause_;
  return false;
}

Call Cells::pack(const Call& call, const Buffers& buffers, Buffers& cells) {
  Header header{};
  for (Rank peer = 0; peer < ranks_; ++peer) {
    if (peer == me_ || call.sent[peer] == 0 || call.sent[peer] > most_bytes_) continue;
    header.longest_short = std::max(header.longest_short, static_cast<std::uint32_t>(call.sent[peer]));
    ++header.shorts;
  }
  const Blocks& in = buffers.source(call.in_place);
  cells_.resize(2 * cell_bytes() * ranks_);
  for (Rank peer = 0; peer < ranks_; ++peer) {
    std::byte* cell = &cells_[cell_bytes() * peer];
    header.bytes = call.sent[peer];
    std::memcpy(cell, &header, sizeof header);
    if (header.bytes > 0 && rides(peer, header.bytes)) in[peer].read(cell + sizeof header, 0, header.bytes);
  }
  const auto stride = static_cast<std::int64_t>(cell_bytes());
  cells = {{{cells_.data()}, stride}, {{cells_.data() + stride * ranks_}, stride}};
  return {{.bytes = cell_bytes(), .collective = Collective::alltoall}};
}

Call Cells::unpack(const Call& call, const Buffers& buffers) {
  std::uint32_t longest = 0;
  std::uint64_t shorts = 0;
  for (Rank peer = 0; peer < ranks_; ++peer) {
    const std::byte* cell = &cells_[cell_bytes() * (ranks_ + peer)];
    Header header{};
    std::memcpy(&header, cell, sizeof header);
    if (header.bytes != call.received[peer]) throw Mismatch{peer, header.bytes};
    longest = std::max(longest, header.longest_short);
    shorts += header.shorts;
    if (header.bytes > 0 && rides(peer, header.bytes))
      buffers.output[peer].write(cell + sizeof header, 0, header.bytes);
  }
  const Call& rest = remainder_.of(call, [&](Rank peer, std::uint64_t bytes) { return rides(peer, bytes); });
  // Cells pay while most pairs have a short block.
  const bool paid = 2 * shorts > std::uint64_t(ranks_) * (ranks_ - 1);
  room_ = paid ? std::min(most_bytes_, std::bit_ceil(longest)) : 0;
  pause_ = paid ? 0 : next_pause_;
  next_pause_ = paid ? kShortestPause : std::min(2 * next_pause_, kLongestPause);
  return rest;
}

}  // namespace tutti
