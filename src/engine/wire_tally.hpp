// What compression has saved on one rank, and what it has cost in accuracy.
#pragma once

#include <span>

#include "kernels/reduce.hpp"

namespace tutti {

struct WireTally {
  /// Of the messages that were sent in a wire format: what they stand for, and their length.
  double exact_bytes = 0, sent_bytes = 0;
  /// Over the sampled finite values.
  double values = 0, squared_values = 0, squared_errors = 0;
  /// The largest error in them, as a fraction of the largest magnitude in its block.
  double worst_error = 0;

  /// Takes note of a fold that has narrowed `terms` into `narrowed`. Looks at the start of one such fold in a few.
  void sample(const Reduction& reduction, std::span<const Term> terms, Term narrowed, std::size_t bytes);

 private:
  template <class Real>
  void compare(const Reduction& reduction, std::span<const Term> terms, Term narrowed, std::size_t bytes);

  unsigned folds_ = 0;
};

}  // namespace tutti
