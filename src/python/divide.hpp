// The second half of an average.
#pragma once

#include <span>

#include "tutti/types.hpp"

namespace tutti::python {

/// Divides each element in place. Integers round towards zero.
void divide(Type type, std::span<std::byte> data, int divisor);

}  // namespace tutti::python
