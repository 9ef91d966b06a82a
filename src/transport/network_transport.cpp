#include "transport/network_transport.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "kernels/copy.hpp"
#include "schedule/schedule.hpp"

namespace tutti {
namespace {

constexpr int kNoteTag = 0;
constexpr int kListeners = 16;
constexpr std::size_t kListenerBytes = sizeof(Note) + kMaxSegmentBytes;

}  // namespace

NetworkTransport::NetworkTransport(Fabric& fabric) : fabric_(fabric) {
  for (int i = 0; i < kListeners; ++i)
    resting_.emplace_back(&begin(Transfer::Kind::resting, {}))->buffer = pool_.take(kListenerBytes);
  listen();
}

bool NetworkTransport::close() {
  for (Transfer& transfer : transfers_)
    if (transfer.kind == Transfer::Kind::listening || transfer.kind == Transfer::Kind::receiving)
      fabric_.cancel(&transfer);
  if (fabric_.is_done_with_sends()) return true;
  // A note to a rank that has failed may never leave, and the fabric may read it for as long as it lives.
  for (Transfer& transfer : transfers_)
    if (transfer.kind == Transfer::Kind::sending) static_cast<void>(transfer.buffer.release());
  return false;
}

[[gnu::hot]] NetworkTransport::Transfer& NetworkTransport::begin(Transfer::Kind kind, Ticket ticket) {
  if (unused_.empty()) unused_.push_back(&transfers_.emplace_back());
  Transfer& transfer = *unused_.back();
  unused_.pop_back();
  transfer.kind = kind;
  transfer.ticket = ticket;
  return transfer;
}

[[gnu::hot]] void NetworkTransport::end(Transfer& transfer) {
  if (transfer.kind == Transfer::Kind::receiving) --posted_[transfer.channel];
  transfer = {};
  unused_.push_back(&transfer);
}

[[gnu::hot]] void NetworkTransport::listen() {
  for (; !resting_.empty(); resting_.pop_back()) {
    Transfer& transfer = *resting_.back();
    transfer.kind = Transfer::Kind::listening;
    transfer.turn = ++listens_;
    fabric_.receive(Fabric::kAnyRank, kNoteTag, transfer.buffer.get(), kListenerBytes, &transfer);
  }
}

[[gnu::hot]] std::byte* NetworkTransport::claim(std::size_t bytes, std::size_t /*readers*/, bool /*started*/) {
  claimed_ = pool_.take(sizeof(Note) + bytes);
  claimed_bytes_ = bytes;
  return claimed_.get() + sizeof(Note);
}

[[gnu::hot]] void NetworkTransport::fill(const std::byte* source) {
  copy_bytes(claimed_.get() + sizeof(Note), source, claimed_bytes_);
}

[[gnu::hot]] int NetworkTransport::post(const Note& note, std::span<const Destination> to, Ticket ticket) {
  const std::size_t bytes = sizeof(Note) + std::exchange(claimed_bytes_, 0);
  const Destination& destination = to.front();  // Only messages inside a node have several.
  Transfer& transfer = begin(Transfer::Kind::sending, ticket);
  transfer.buffer = claimed_ ? std::move(claimed_) : pool_.take(bytes);
  transfer.to = destination.process;
  Note own = note;
  own.tag = destination.tag;
  std::memcpy(transfer.buffer.get(), &own, sizeof own);
  fabric_.send(destination.process, kNoteTag, transfer.buffer.get(), bytes, &transfer);
  return 1;
}

bool NetworkTransport::is_sending(const void* owner, Process to) const {
  return std::ranges::any_of(transfers_, [&](const Transfer& transfer) {
    return transfer.kind == Transfer::Kind::sending && transfer.ticket.owner == owner && transfer.to == to;
  });
}

std::uint16_t NetworkTransport::open_channel() {
  if (closed_channels_.empty()) {
    if (posted_.size() == Fabric::kTags) return 0;
    closed_channels_.push_back(static_cast<std::uint16_t>(posted_.size()));
    posted_.push_back(0);
  }
  const std::uint16_t channel = closed_channels_.back();
  closed_channels_.pop_back();
  return channel;
}

void NetworkTransport::close_channel(std::uint16_t channel) {
  if (posted_[channel] == 0) return closed_channels_.push_back(channel);
  // Segments may still come, so the channel is never used again.
  for (Transfer& transfer : transfers_)
    if (transfer.kind == Transfer::Kind::receiving && transfer.channel == channel) {
      fabric_.cancel(&transfer);
      end(transfer);
    }
}

void NetworkTransport::send(Process to, std::uint16_t channel, std::span<const std::byte> data, Ticket ticket) {
  Transfer& transfer = begin(Transfer::Kind::sending, ticket);
  transfer.to = to;
  fabric_.send(to, channel, data.data(), data.size(), &transfer);
}

void NetworkTransport::receive(Process from, std::uint16_t channel, std::span<std::byte> data, Ticket ticket) {
  Transfer& transfer = begin(Transfer::Kind::receiving, ticket);
  transfer.channel = channel;
  ++posted_[channel];
  fabric_.receive(from, channel, data.data(), data.size(), &transfer);
}

[[gnu::hot]] bool NetworkTransport::poll(Listener& listener) {
  listen();
  completions_.clear();
  fabric_.poll(completions_);
  const bool happened = !completions_.empty();
  // The notes come last: one may end an operation and close its channels, whose receives must be settled by then.
  std::erase_if(completions_, [&](void* cookie) {
    Transfer& transfer = *static_cast<Transfer*>(cookie);
    if (transfer.kind == Transfer::Kind::listening) {
      transfer.kind = Transfer::Kind::resting;  // At once: if the listener throws, `close` must not withdraw it.
      return false;
    }
    const Ticket ticket = transfer.ticket;
    end(transfer);
    if (ticket.owner != nullptr) listener.completed(ticket);
    return true;
  });
  // In the order in which they were matched, so that a disagreement is met in the call where it began.
  if (completions_.size() > 1)
    std::ranges::sort(completions_, [](void* a, void* b) {
      return static_cast<Transfer*>(a)->turn < static_cast<Transfer*>(b)->turn;
    });
  for (void* cookie : completions_) {
    Transfer& transfer = *static_cast<Transfer*>(cookie);
    Note note;
    std::memcpy(&note, transfer.buffer.get(), sizeof note);
    listener.arrived({note, transfer.buffer.get() + sizeof note, 0});
    resting_.push_back(&transfer);
  }
  return happened;
}

}  // namespace tutti
