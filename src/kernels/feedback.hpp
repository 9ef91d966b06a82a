// Rounding to a wire format with error feedback.
#pragma once

#include "kernels/reduce.hpp"

namespace tutti {

/// As `fold` into a wire format, but adds `residual` to the sum first, and leaves there what the rounding lost. Over
/// many calls the results so add up to the exact total, less one residual. An element that is not finite leaves zero.
void fold_with_feedback(const Reduction& sum, std::span<const Term> terms, std::byte* residual, std::byte* out,
                        Encoding format, std::size_t bytes) noexcept;

}  // namespace tutti
