// Allreduce and alltoall between ranks on one GPU. The floor is a copy that reads and writes each rank's buffer once.
// With the argument "nccl", NCCL is timed too, if it is there and lets ranks share a GPU.
#include <dlfcn.h>

#include <string>

#include "timing.cuh"
#include "tutti/cuda.hpp"

namespace {

using tutti::Rank;

/// Loaded at run time, so that this builds and runs without it.
class Nccl {
 public:
  explicit Nccl(const std::vector<cudaStream_t>& streams) : streams_(streams), comms_(streams.size()) {
    setenv("NCCL_MULTI_RANK_GPU_ENABLE", "1", 0);
    const std::vector<int> devices(streams.size());
    library_ = dlopen("libnccl.so.2", RTLD_NOW);
    is_usable_ = library_ != nullptr && call("ncclCommInitAll", comms_.data(), ranks(), devices.data());
  }

  [[nodiscard]] bool is_usable() const { return is_usable_; }

  void run(bool reduces, const std::vector<float*>& in, const std::vector<float*>& out, std::size_t count) {
    constexpr int kFloat32 = 7, kSum = 0;
    const std::size_t block = count / ranks();
    bool ok = call("ncclGroupStart");
    for (Rank rank = 0; rank < ranks(); ++rank) {
      if (reduces)
        ok &= call("ncclAllReduce", in[rank], out[rank], count, kFloat32, kSum, comms_[rank], streams_[rank]);
      for (Rank peer = 0; !reduces && peer < ranks(); ++peer) {
        ok &= call("ncclSend", in[rank] + peer * block, block, kFloat32, peer, comms_[rank], streams_[rank]);
        ok &= call("ncclRecv", out[rank] + peer * block, block, kFloat32, peer, comms_[rank], streams_[rank]);
      }
    }
    if (!call("ncclGroupEnd") || !ok) bench::check("NCCL", cudaErrorUnknown);
  }

 private:
  [[nodiscard]] int ranks() const { return static_cast<int>(comms_.size()); }

  /// Looks a name up once, so that no time is charged to NCCL for it.
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) {
    void*& function = functions_[name];
    if (function == nullptr) function = dlsym(library_, name);
    return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...) == 0;
  }

  std::vector<cudaStream_t> streams_;
  std::vector<void*> comms_;
  void* library_;
  std::map<const char*, void*> functions_;
  bool is_usable_;
};

void compare(int ranks, bool with_nccl) {
  constexpr std::size_t kMostBytes = 256 << 20;
  std::vector<cudaStream_t> streams(ranks);
  std::vector<tutti::cuda::Placement> placements;
  std::vector<float*> in, out;
  float* all_in = bench::device_memory<float>(ranks * kMostBytes);
  float* all_out = bench::device_memory<float>(ranks * kMostBytes);
  for (Rank rank = 0; rank < ranks; ++rank) {
    CHECK(cudaStreamCreateWithFlags(&streams[rank], cudaStreamNonBlocking));
    placements.emplace_back(0, streams[rank]);
    in.push_back(all_in + rank * kMostBytes / sizeof(float));
    out.push_back(all_out + rank * kMostBytes / sizeof(float));
  }
  tutti::cuda::DeviceGroup shared(std::vector<tutti::cuda::Placement>(ranks, 0)), separate(placements);
  std::optional<Nccl> nccl;
  if (with_nccl && !nccl.emplace(streams).is_usable()) {
    std::printf("NCCL is missing, or does not take %d ranks on one GPU\n", ranks);
    return;
  }

  std::printf("%d ranks, microseconds  bytes   one stream  a stream each   copy floor%s\n", ranks,
              nccl ? "         NCCL" : "");
  for (const bool reduces : {true, false})
    for (std::size_t bytes = 256; bytes <= kMostBytes; bytes *= 32) {
      const std::size_t count = bytes / sizeof(float);
      const auto print = [&](const auto& call) {
        std::printf("%13.1f", 1e6 * bench::seconds_of(bytes > 1 << 20 ? 5 : 100, call));
      };
      std::printf("%-17s%12zu", reduces ? "allreduce" : "alltoall", bytes);
      for (tutti::cuda::DeviceGroup* gpus : {&shared, &separate})
        print([&] {
          for (Rank rank = 0; rank < ranks; ++rank) {
            const std::span from(in[rank], count), to(out[rank], count);
            reduces ? (*gpus)[rank].allreduce(from, to) : (*gpus)[rank].alltoall(from, to);
          }
        });
      print([&] { CHECK(cudaMemcpyAsync(all_out, all_in, ranks * bytes, cudaMemcpyDefault, streams[0])); });
      if (nccl) print([&] { nccl->run(reduces, in, out, count); });
      std::printf("\n");
      std::fflush(stdout);
    }
}

}  // namespace

int main(int argc, char** argv) {
  for (const int ranks : {2, 4, 8}) compare(ranks, argc > 1 && std::string(argv[1]) == "nccl");
}
