#include "engine/dispute.hpp"

#include <fmt/format.h>

namespace tutti {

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
      return {Error::Kind::peer,
              fmt::format("rank {} has died, and rank {} waits for it in {}, {}", ranks[0], ranks[1], call, where)};
    case Kind::late: break;
  }
  return {Error::Kind::peer,
          fmt::format("rank {} timed out in {}, {}, waiting for rank {}", ranks[1], call, where, ranks[0])};
}

}  // namespace tutti
