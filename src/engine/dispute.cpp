#include "engine/dispute.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <vector>

namespace tutti {

namespace {

/// What `lengths` holds in a timeout.
struct Absent {
  int count;
  std::array<Rank, 3> after_first;
};

/// In a Dispute of a broken network, lengths[0] is a place in this list plus one. An engine adds at most one entry.
struct Reasons {
  std::mutex lock;
  std::vector<std::string> texts;
};

Reasons& reasons() {
  static Reasons all;
  return all;
}

}  // namespace

Dispute Dispute::broken(const std::exception& why) {
  if (dynamic_cast<const std::bad_alloc*>(&why) != nullptr) return {Kind::starved, 0, {}, {}};
  const std::lock_guard hold(reasons().lock);
  reasons().texts.emplace_back(why.what());
  return {Kind::broken, 0, {}, {}, {reasons().texts.size(), 0}};
}

Dispute Dispute::for_others() const {
  Dispute copy = *this;
  if (kind == Kind::broken) copy.lengths = {};
  return copy;
}

Dispute Dispute::timeout(const Envelope& call, Rank waiting, std::span<const Rank> absent) {
  Absent rest = {static_cast<int>(absent.size()), {}};
  std::copy_n(absent.begin() + 1, std::min(absent.size() - 1, rest.after_first.size()), rest.after_first.begin());
  return {Kind::late,
          call.sequence,
          {absent.front(), waiting},
          {call.signature, call.signature},
          std::bit_cast<decltype(lengths)>(rest)};
}

Error Dispute::to_error(std::string_view place, bool mpi_names) const {
  const std::string where = fmt::format("call {} on {}", sequence, place);
  const std::string call = describe(signatures[1], mpi_names);
  const auto disagree = [&](const std::string& how) {
    return Error(Error::Kind::disagreement, fmt::format("ranks disagree in {}: {}", where, how));
  };
  switch (kind) {
    case Kind::calls: {
      const int low = ranks[0] < ranks[1] ? 0 : 1;
      return disagree(fmt::format("rank {} is in {}, rank {} in {}", ranks[low], describe(signatures[low], mpi_names),
                                  ranks[1 - low], describe(signatures[1 - low], mpi_names)));
    }
    case Kind::earlier:
      return disagree(fmt::format("rank {} and rank {} made different calls before this {}", ranks[0], ranks[1], call));
    case Kind::lengths:
      return disagree(fmt::format("in {}, rank {} sends {} bytes and rank {} expects {}", call, ranks[0], lengths[0],
                                  ranks[1], lengths[1]));
    case Kind::left:
      return disagree(
          fmt::format("rank {} has returned from it, and rank {} still waits for it in {}", ranks[0], ranks[1], call));
    case Kind::died:
      return {Error::Kind::peer, fmt::format("rank {} has died or left the job, and rank {} waits for it in {}, {}",
                                             ranks[0], ranks[1], call, where)};
    case Kind::broken: {
      const std::lock_guard hold(reasons().lock);
      return {Error::Kind::peer, fmt::format("the network of rank {} failed in {}, {}{}", ranks[0], call, where,
                                             lengths[0] > 0 ? ": " + reasons().texts[lengths[0] - 1] : "")};
    }
    case Kind::aborted: return {Error::Kind::peer, fmt::format("rank {} has aborted {}", ranks[0], place)};
    case Kind::starved:
      return {Error::Kind::system, fmt::format("rank {} ran out of memory in {}, {}", ranks[0], call, where)};
    case Kind::late: break;
  }
  const auto absent = std::bit_cast<Absent>(lengths);
  std::string list = fmt::format("rank{} {}", absent.count == 1 ? "" : "s", ranks[0]);
  for (int i = 0; i < std::min(absent.count - 1, 3); ++i) list += fmt::format(", {}", absent.after_first[i]);
  if (absent.count > 4) list += fmt::format(" and {} more", absent.count - 4);
  return {Error::Kind::peer, fmt::format("rank {} timed out in {}, {}; {} never arrived", ranks[1], call, where, list)};
}

}  // namespace tutti
