#include "links/refuse.hpp"

#include "tutti/error.hpp"

namespace tutti::links {

void refuse_formatted(fmt::string_view text, fmt::format_args arguments) {
  throw Error(Error::Kind::argument, fmt::vformat(text, arguments));
}

}  // namespace tutti::links
