// Stand-ins for MPI-4 functions on a host that lacks them. The shim defines those names whatever the host, so a program
// that tests for them as weak symbols, as mpi4py does, finds them and calls them. Uses only the C library and no ABI.
#pragma once

#include <dlfcn.h>
#include <pthread.h>
#include <search.h>
#include <strings.h>

#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <string_view>
#include <utility>

namespace tutti::mpi {

/// An argument of an MPI function.
using Word = std::uintptr_t;

/// Turns the arguments of a large-count function into those of its int form.
class Narrowing {
 public:
  /// The parameters of a function such as "PMPI_Igatherv_c", or null if it is no large-count form. A letter each, up to
  /// the last that matters: n is a count, R the root and C the communicator. An array has an entry for each rank of the
  /// remote group (v), the same but only at the root (r) or unless in place (s), or each rank of the local group (l).
  static const char* parameters_of(std::string_view name) {
    constexpr const char* kFamilies[][2] = {{"Bcast", ".n"},
                                            {"Gather", ".n..n"},
                                            {"Gatherv", ".n..rr.RC"},
                                            {"Scatter", ".n..n"},
                                            {"Scatterv", ".rr..n.RC"},
                                            {"Allgather", ".n..n"},
                                            {"Allgatherv", ".n..vv.C"},
                                            {"Alltoall", ".n..n"},
                                            {"Alltoallv", ".ss..vv.C"},
                                            {"Alltoallw", ".ss..vv.C"},
                                            {"Reduce", "..n"},
                                            {"Allreduce", "..n"},
                                            {"Reduce_scatter_block", "..n"},
                                            {"Reduce_scatter", "..l..C"},
                                            {"Scan", "..n"},
                                            {"Exscan", "..n"},
                                            {"Win_create", "..n"},
                                            {"Win_allocate", ".n"}};
    if (!name.ends_with("_c")) return nullptr;
    name.remove_suffix(name.ends_with("_init_c") ? std::strlen("_init_c") : std::strlen("_c"));
    name.remove_prefix(name.starts_with("PMPI_I") ? std::strlen("PMPI_I") : std::strlen("PMPI_"));
    for (const auto& [family, parameters] : kFamilies)
      if (std::strlen(family) == name.size() && strncasecmp(family, name.data(), name.size()) == 0) return parameters;
    return nullptr;
  }

  /// A count that does not fit becomes negative, which the host refuses wherever it matters.
  Narrowing(void* library, const char* name, Word* words) : library_(library) {
    const std::string_view parameters = parameters_of(name), whole = name;
    outlives_call_ = whole.starts_with("PMPI_I") || whole.ends_with("_init_c");
    if (parameters.back() == 'C') survey(words[parameters.size() - 1]);
    // MPI_ROOT is below -2, and MPI_IN_PLACE is 1 or -1, in every ABI.
    const int root = parameters.ends_with("RC") ? static_cast<int>(words[parameters.size() - 2]) : 0;
    const bool is_root = inter_ != 0 ? root < -2 : root == rank_, in_place = words[0] == 1 || words[0] == ~Word{0};
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      const char letter = parameters[i];
      if (letter == 'n' && !std::in_range<int>(static_cast<std::int64_t>(words[i]))) words[i] = ~Word{0};
      if (letter == 'v' || (letter == 'r' && is_root) || (letter == 's' && !in_place)) narrow(words[i], remote_size_);
      if (letter == 'l') narrow(words[i], size_);
    }
  }
  Narrowing(const Narrowing&) = delete;
  Narrowing& operator=(const Narrowing&) = delete;
  ~Narrowing() {
    for (int i = 0; i < copied_; ++i) std::free(copies_[i]);
  }

  /// Zero, or else the class of an error that has been given to the communicator's handler.
  [[nodiscard]] int check() const {
    constexpr int kErrorCount = 2;  // MPI_ERR_COUNT in every ABI.
    if (fits_) return 0;
    call("PMPI_Comm_call_errhandler", comm_, kErrorCount);
    return kErrorCount;
  }

 private:
  struct Copy {
    Word original;
    std::int64_t length;

    int* values() { return reinterpret_cast<int*>(this + 1); }
  };

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(dlsym(library_, name))(arguments...);
  }

  void survey(Word comm) {
    comm_ = comm;
    if (call("PMPI_Comm_test_inter", comm, &inter_) != 0) return;
    call("PMPI_Comm_rank", comm, &rank_);
    call("PMPI_Comm_size", comm, &size_);
    call(inter_ != 0 ? "PMPI_Comm_remote_size" : "PMPI_Comm_size", comm, &remote_size_);
  }

  /// The host may read an array until its request completes, and the program may not change the original before then.
  /// So one copy for each address and length serves every call.
  static Copy* lasting(Copy* fresh) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static void* tree = nullptr;
    pthread_mutex_lock(&lock);
    void* node = tsearch(fresh, &tree, [](const void* a, const void* b) { return std::memcmp(a, b, sizeof(Copy)); });
    Copy* kept = node != nullptr ? *static_cast<Copy**>(node) : fresh;
    pthread_mutex_unlock(&lock);
    if (kept != fresh) std::free(fresh);
    return kept;
  }

  void narrow(Word& array, int length) {
    if (array == 0) return;
    auto* copy = static_cast<Copy*>(std::malloc(sizeof(Copy) + length * sizeof(int)));
    fits_ &= copy != nullptr;
    if (copy == nullptr) return;
    *copy = {array, length};
    if (outlives_call_)
      copy = lasting(copy);
    else
      copies_[copied_++] = copy;
    for (int i = 0; i < length; ++i) {
      const std::int64_t value = reinterpret_cast<const std::int64_t*>(array)[i];
      fits_ &= std::in_range<int>(value);
      copy->values()[i] = static_cast<int>(value);
    }
    array = reinterpret_cast<Word>(copy->values());
  }

  void* library_;
  Word comm_ = 0;
  int inter_ = 0, rank_ = 0, size_ = 0, remote_size_ = 0;
  bool outlives_call_ = false, fits_ = true;
  Copy* copies_[4] = {};
  int copied_ = 0;
};

}  // namespace tutti::mpi
