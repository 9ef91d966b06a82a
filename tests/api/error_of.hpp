#pragma once

#include <string>

#include "tutti/error.hpp"

namespace tutti {

template <class Action>
std::string error_of(const Action& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace tutti
