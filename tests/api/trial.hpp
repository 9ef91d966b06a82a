// One call of any collective on made-up data, with its result worked out independently.
#pragma once

#include <cstdint>
#include <vector>

#include "error_of.hpp"
#include "tutti/tutti.hpp"

namespace tutti::test {

enum class Manner { blocking, started, persistent };

/// All ranks make a Trial from the same seed. Its collective, root, counts and data follow from that.
class Trial {
 public:
  Trial(Communicator& comm, std::uint64_t seed, std::size_t most_elements);
  Trial(Communicator& comm, std::uint64_t seed, std::size_t elements, Collective kind);

  /// Blocks, or returns the request.
  Request begin(Manner manner);
  /// Adds a test failure if the output is wrong, or the input or the guards were written.
  void check() const;
  void run(Manner manner);

 private:
  /// Elements from one rank to another.
  [[nodiscard]] std::size_t length(Rank from, Rank to) const;
  [[nodiscard]] std::uint32_t datum(Rank from, Rank to, std::size_t index) const;
  [[nodiscard]] bool flows(Rank from, Rank to) const;
  template <class Calls>
  auto call(Calls&& calls);

  Communicator& comm_;
  std::uint64_t seed_;
  std::size_t elements_;
  Collective kind_;
  Rank root_;
  bool deals_, in_place_;
  std::vector<std::size_t> in_counts_, out_counts_;
  std::vector<std::uint32_t> in_, original_in_, out_, expected_;  // The outputs end with a guard.
};

void expect_in(const std::string& text, std::initializer_list<const char*> parts);

/// Layouts for the node-map setting: one node, with and without caches, and several: even, uneven and interleaved.
inline const char* const kNodeMaps[] = {
    "0", "0.0.0,0.1.2,0.0.1,0.1.2,0.0.0", "0,0,1,1,2,2,3,3", "0,1,2", "0,1,1,0,2,1,1", "0,1,2,3,4,5,6"};

}  // namespace tutti::test
