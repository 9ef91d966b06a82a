// Why a communicator has failed, in a form that travels in a note.
#pragma once

#include <array>
#include <string>

#include "transport/transport.hpp"
#include "tutti/error.hpp"

namespace tutti {

struct Dispute {
  enum class Kind : std::uint32_t {
    calls,    ///< The two ranks made different calls.
    earlier,  ///< They agree now, but did not in a call that is no longer on record.
    lengths,  ///< The first rank sends lengths[0] bytes where the second expects lengths[1].
    left,     ///< The first rank has returned, and the second still waits for it.
    died,     ///< The first rank's process has ended while the second waits for it.
    late,     ///< The second rank has timed out. See `timeout`.
    broken,   ///< The first rank's network has failed. See `broken`.
    aborted,  ///< The first rank has given up.
    starved,  ///< The first rank has run out of memory.
  };

  Kind kind;
  std::uint32_t sequence;
  std::array<Rank, 2> ranks;
  std::array<Signature, 2> signatures;
  std::array<std::uint64_t, 2> lengths{};

  /// Keeps the number of absent ranks and the first four.
  static Dispute timeout(const Envelope& call, Rank waiting, std::span<const Rank> absent);

  static Dispute of_lengths(const Envelope& call, Rank from, Rank to, std::uint64_t sent, std::uint64_t expected) {
    return {Kind::lengths, call.sequence, {from, to}, {call.signature, call.signature}, {sent, expected}};
  }

  /// Keeps the fabric's words, which only this process can read. For std::bad_alloc it is `starved`.
  static Dispute broken(const std::exception& why);
  /// As it may be sent to another process.
  [[nodiscard]] Dispute for_others() const;

  /// `place` names the communicator.
  [[nodiscard]] Error to_error(std::string_view place, bool mpi_names) const;
};
static_assert(sizeof(Dispute) <= kInlineBytes);

}  // namespace tutti
