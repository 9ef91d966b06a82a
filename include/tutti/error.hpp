#pragma once

#include <stdexcept>
#include <string>

#include "tutti/types.hpp"

namespace tutti {

/// What Tutti throws. The text says what was found, what was expected and what to do.
class TUTTI_API Error : public std::runtime_error {
 public:
  enum class Kind {
    argument,      ///< A call, a setting or a file is invalid. Nothing was sent.
    disagreement,  ///< The ranks made different calls. The communicator is unusable from here on.
    peer,          ///< A rank died or did not arrive in time. The communicator is unusable from here on.
    system,        ///< The operating system or the network refused something.
  };

  Error(Kind kind, const std::string& text) : std::runtime_error(text), kind_(kind) {}

  [[nodiscard]] Kind kind() const noexcept { return kind_; }

 private:
  Kind kind_;
};

}  // namespace tutti
