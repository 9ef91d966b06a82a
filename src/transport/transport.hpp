// What the engine asks of a way to move bytes. Flow control and matching are the engine's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "schedule/call.hpp"

namespace tutti {

/// A rank of the whole job, as opposed to a rank of one communicator.
using Process = std::int32_t;

/// Names a call, and says what the sender takes it to be.
struct Envelope {
  std::uint64_t context;
  std::uint32_t sequence;
  std::uint32_t digest;  ///< Of this call's signature and all before it.
  Signature signature;
};

/// The header of everything that one engine tells another.
struct Note {
  enum class Kind : std::uint8_t {
    data,    ///< From process `number`: the next segment of a message of `length` exact bytes.
    credit,  ///< The receiver has started, and has room for the segments below `number`.
    ask,     ///< The sender wants a credit, as proof that the receiver has started.
    offer,   ///< In place of the first segment: the payload is an Offer of them all.
    taken,   ///< Its answer: the receiver has the segments below `number`, and room for a window more.
    // The rest are for a call, not for a step, and come from process `number` to rank `tag`.
    query,      ///< The sender has waited long, and wants its envelope checked.
    gone,       ///< An answer: the call is over at the sender, which has sent `length` segments to the asker in all.
    roll_call,  ///< The sender has timed out, and asks who has come.
    present,    ///< An answer.
    verdict,    ///< The payload says why the communicator has failed.
  };

  Envelope envelope;
  std::uint64_t length : 56;
  Kind kind : 8;
  Rank from;
  std::uint32_t tag;
  std::uint32_t number;
  /// The length of the payload. In a credit, which has none, the channel for direct segments.
  std::uint32_t extra;
};

/// The payload that a transport always has room for.
constexpr std::size_t kInlineBytes = 64;

/// A note as it arrives.
struct Parcel {
  const Note& note;
  const std::byte* data;
  /// For Transport::release. If zero, the data is valid only while the listener runs.
  std::uint32_t lease;
  /// Whether the sender wants to know how long the data takes to read.
  bool timed = false;
};

/// Comes back when a transfer is over.
struct Ticket {
  void* owner = nullptr;  ///< Null if nobody needs to know.
  std::uint32_t segment = 0;
};

struct Destination {
  Process process;
  std::uint32_t tag;
};

class Transport {
 public:
  class Listener {
   public:
    virtual void arrived(const Parcel& parcel) = 0;
    virtual void completed(Ticket ticket) = 0;

   protected:
    ~Listener() = default;
  };

  Transport() = default;
  Transport(const Transport&) = delete;
  Transport& operator=(const Transport&) = delete;
  virtual ~Transport() = default;

  /// Memory for the payload of the next post; null if there is none now. Once the readers have `started` the call, a
  /// claim keeps failing only for as long as it takes some ranks in a call to look at their notes.
  virtual std::byte* claim(std::size_t bytes, std::size_t readers, bool started) = 0;
  /// Copies into the whole of the claimed memory, in the way that suits the readers.
  virtual void fill(const std::byte* source) = 0;
  /// The same, from a buffer that is longer than the caches.
  virtual void fill_cold(const std::byte* source) { fill(source); }
  /// Sends the note, with the claimed memory if there is any. Returns how often the ticket will come back; until it
  /// has, the note needs more polls to get there.
  virtual int post(const Note& note, std::span<const Destination> to, Ticket ticket) = 0;
  /// Whether a ticket of `owner` has yet to come back from a send to that process. It may take long to find out.
  [[nodiscard]] virtual bool is_sending(const void* owner, Process to) const = 0;
  virtual void release(std::uint32_t lease, std::uint32_t read_nanoseconds) = 0;
  /// Returns whether anything happened.
  virtual bool poll(Listener& listener) = 0;
};

/// A transport that moves messages of several segments straight between the caller's buffers. The receiver opens a
/// channel, posts receives on it, and names it in its credits.
class DirectTransport : public Transport {
 public:
  /// The last call. Withdraws all receives, and says whether the memory of the sends may be freed.
  virtual bool close() = 0;
  /// Zero if all are in use.
  virtual std::uint16_t open_channel() = 0;
  /// Withdraws any receives that are still posted there.
  virtual void close_channel(std::uint16_t channel) = 0;
  virtual void send(Process to, std::uint16_t channel, std::span<const std::byte> data, Ticket ticket) = 0;
  virtual void receive(Process from, std::uint16_t channel, std::span<std::byte> data, Ticket ticket) = 0;
};

}  // namespace tutti
