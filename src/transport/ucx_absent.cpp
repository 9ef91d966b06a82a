#include "transport/link.hpp"
#include "tutti/error.hpp"

namespace tutti {

std::unique_ptr<Link> open_ucx(Rank /*self*/) {
  throw Error(Error::Kind::system,
              "Tutti was built without UCX; install its headers (libucx-dev or ucx-devel) and build Tutti again");
}

}  // namespace tutti
