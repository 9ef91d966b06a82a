// A hash table that is spread over GPUs. Each rank makes keys, splits them by owner, exchanges them, and inserts those
// that it owns. Usage: hash_table [RANKS]. Ranks share GPUs if there are too few.
#include <cstdio>
#include <cstdlib>
#include <tutti/cuda_multisplit.cuh>

namespace {

using Key = unsigned long long;
using tutti::Rank;

constexpr unsigned kKeys = 1 << 20, kSlots = 4 * kKeys, kThreads = 256;
constexpr Key kEmpty = 0;

void check(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

__device__ Key hash(Key key) {
  key *= 0x9e3779b97f4a7c15;
  return (key ^ key >> 32) * 0xd6e8feb86659fd93;
}

struct Owner {
  unsigned ranks;

  __device__ unsigned operator()(Key key) const { return (hash(key) >> 48) % ranks; }
};

/// Half of a rank's keys are also the next rank's.
__global__ void make_keys(Key* keys, Rank rank) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  keys[index] = Key{kKeys} / 2 * rank + index + 1;
}

__global__ void insert(const Key* keys, std::size_t count, Key* slots, Key* distinct) {
  const unsigned index = blockIdx.x * kThreads + threadIdx.x;
  if (index >= count) return;
  for (Key slot = hash(keys[index]) >> 20;; ++slot) {
    const Key found = atomicCAS(&slots[slot % kSlots], kEmpty, keys[index]);
    if (found == kEmpty) atomicAdd(distinct, Key{1});
    if (found == kEmpty || found == keys[index]) return;
  }
}

/// One rank's memory.
struct Shard {
  Shard(int device, cudaStream_t stream) {
    constexpr std::size_t kWords = 4 * kKeys + kSlots + 1;
    Key* all = nullptr;
    check(cudaSetDevice(device));
    check(cudaMalloc(&all, kWords * sizeof(Key)));
    memory.reset(all);
    check(cudaMemsetAsync(all, 0, kWords * sizeof(Key), stream));
    made = {all, kKeys};
    grouped = {all + kKeys, kKeys};
    owned = {all + 2 * kKeys, 2 * kKeys};
    slots = {all + 4 * kKeys, kSlots};
    distinct = {all + 4 * kKeys + kSlots, 1};
  }

  std::unique_ptr<Key, cudaError_t (*)(void*)> memory{nullptr, cudaFree};
  std::span<Key> made, grouped, owned, slots, distinct;
};

Key count_distinct_keys(int ranks, int devices) {
  std::vector<tutti::cuda::Placement> placements;
  for (Rank rank = 0; rank < ranks; ++rank) placements.emplace_back(rank % devices);
  tutti::cuda::DeviceGroup gpus(placements);
  tutti::cuda::Multisplit multisplit(gpus, kKeys);
  std::vector<Shard> shards;

  for (Rank rank = 0; rank < ranks; ++rank) {
    Shard& shard = shards.emplace_back(gpus.device(rank), gpus.stream(rank));
    make_keys<<<kKeys / kThreads, kThreads, 0, gpus.stream(rank)>>>(shard.made.data(), rank);
    multisplit.split(rank, shard.made, shard.grouped, Owner{static_cast<unsigned>(ranks)});
  }
  const tutti::cuda::CountTable table = multisplit.counts();

  for (Rank rank = 0; rank < ranks; ++rank) {
    Shard& shard = shards[rank];
    if (table.total_for(rank) > shard.owned.size()) throw std::runtime_error("a rank owns too many keys");
    shard.owned = shard.owned.first(table.total_for(rank));
    gpus[rank].alltoall(shard.grouped, table.sent_by(rank), shard.owned, table.received_by(rank));
  }

  for (Rank rank = 0; rank < ranks; ++rank) {
    Shard& shard = shards[rank];
    check(cudaSetDevice(gpus.device(rank)));
    insert<<<shard.owned.size() / kThreads + 1, kThreads, 0, gpus.stream(rank)>>>(
        shard.owned.data(), shard.owned.size(), shard.slots.data(), shard.distinct.data());
    check(cudaGetLastError());
    gpus[rank].allreduce(shard.distinct);
  }
  gpus.synchronize();
  Key total = 0;
  check(cudaMemcpy(&total, shards[0].distinct.data(), sizeof total, cudaMemcpyDefault));
  return total;
}

}  // namespace

int main(int argc, char** argv) try {
  const int devices = tutti::cuda::device_count();
  if (devices == 0) throw std::runtime_error("there is no GPU");
  const int ranks = argc > 1 ? std::atoi(argv[1]) : devices;
  const Key found = count_distinct_keys(ranks, devices), expected = Key{kKeys} / 2 * (ranks + 1);
  std::printf("%d ranks hold %llu distinct keys, and should hold %llu\n", ranks, found, expected);
  return found == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hash_table: %s\n", error.what());
  return 1;
}
