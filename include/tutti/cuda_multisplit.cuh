// Groups each GPU's elements by the rank that they are for, ready for an alltoall with counts. Compile it with nvcc.
//
// One kernel counts each tile's elements by destination, a scan turns the counts into places, and a second kernel sorts
// each tile and writes its runs there. Cost: two reads and one write of the data, however many destinations there are.
#pragma once

#include <cuda_runtime.h>

#include <bit>
#include <cub/block/block_exchange.cuh>
#include <cub/block/block_radix_sort.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/device/device_scan.cuh>
#include <numeric>
#include <utility>

#include "tutti/cuda.hpp"
#include "tutti/error.hpp"

namespace tutti::cuda {

namespace detail {

constexpr unsigned kSplitThreads = 256, kSplitItems = 8, kSplitTile = kSplitThreads * kSplitItems;
/// The bin after the last rank's takes the elements whose destination is no rank.
constexpr unsigned kMostBins = DeviceGroup::kMostRanks + 1;

inline void check(const char* call, cudaError_t result) {
  if (result != cudaSuccess)
    throw Error(Error::Kind::system,
                std::string(call) + " failed with " + cudaGetErrorName(result) + ": " + cudaGetErrorString(result));
}

class OnDevice {
 public:
  explicit OnDevice(int device) {
    check("cudaGetDevice", cudaGetDevice(&before_));
    check("cudaSetDevice", cudaSetDevice(device));
  }
  OnDevice(const OnDevice&) = delete;
  OnDevice& operator=(const OnDevice&) = delete;
  ~OnDevice() { cudaSetDevice(before_); }

 private:
  int before_ = 0;
};

template <class T, class Destination>
struct Tiles {
  const T* in;
  unsigned count, ranks;
  Destination destination;
  /// By bin and then by tile, with one more at the end: first the counts, then their running totals.
  unsigned* places;

  __device__ unsigned size() const { return min(kSplitTile, count - blockIdx.x * kSplitTile); }
  __device__ const T& element(unsigned index) const { return in[std::size_t{blockIdx.x} * kSplitTile + index]; }
  __device__ unsigned* place(unsigned bin) const { return places + bin * gridDim.x + blockIdx.x; }
  __device__ unsigned bin_of(unsigned index) const {
    if (index >= size()) return ranks;
    const auto rank = static_cast<std::uint64_t>(destination(element(index)));
    return rank < ranks ? static_cast<unsigned>(rank) : ranks;
  }
};

template <class T, class Destination>
__global__ void __launch_bounds__(kSplitThreads) count_tiles(Tiles<T, Destination> tiles) {
  __shared__ unsigned counts[kMostBins];
  if (threadIdx.x <= tiles.ranks) counts[threadIdx.x] = 0;
  unsigned bins[kSplitItems];
#pragma unroll
  for (unsigned i = 0; i < kSplitItems; ++i) bins[i] = tiles.bin_of(i * kSplitThreads + threadIdx.x);
  __syncthreads();
#pragma unroll
  for (unsigned i = 0; i < kSplitItems; ++i)
    if (i * kSplitThreads + threadIdx.x < tiles.size()) atomicAdd(&counts[bins[i]], 1U);
  __syncthreads();
  if (threadIdx.x <= tiles.ranks) *tiles.place(threadIdx.x) = counts[threadIdx.x];
  if (threadIdx.x == 0 && blockIdx.x == 0) *tiles.place(tiles.ranks + 1) = 0;
}

template <class T, class Destination>
__global__ void __launch_bounds__(kSplitThreads) move_tiles(Tiles<T, Destination> tiles, int bin_bits, T* out) {
  constexpr int kIndexBits = 16;
  using Scan = cub::BlockScan<unsigned, kSplitThreads>;
  using Exchange = cub::BlockExchange<unsigned, kSplitThreads, kSplitItems>;
  using Sort = cub::BlockRadixSort<unsigned, kSplitThreads, kSplitItems>;
  __shared__ union {
    typename Scan::TempStorage scan;
    typename Exchange::TempStorage exchange;
    typename Sort::TempStorage sort;
  } scratch;
  __shared__ unsigned shifts[kMostBins];  // From a place in the sorted tile to one in the output.

  unsigned keys[kSplitItems];
#pragma unroll
  for (unsigned i = 0; i < kSplitItems; ++i) {
    const unsigned index = i * kSplitThreads + threadIdx.x;
    keys[i] = tiles.bin_of(index) << kIndexBits | index;
  }
  const bool has_bin = threadIdx.x <= tiles.ranks;
  const unsigned place = has_bin ? tiles.place(threadIdx.x)[0] : 0;
  unsigned before = 0;
  Scan(scratch.scan).ExclusiveSum(has_bin ? tiles.place(threadIdx.x)[1] - place : 0, before);
  if (has_bin) shifts[threadIdx.x] = place - before;
  __syncthreads();
  Exchange(scratch.exchange).StripedToBlocked(keys, keys);
  __syncthreads();
  // The sort is stable, so the keys that only fill the last tile stay behind all others.
  Sort(scratch.sort).SortBlockedToStriped(keys, kIndexBits, kIndexBits + bin_bits);
#pragma unroll
  for (unsigned i = 0; i < kSplitItems; ++i)
    if (const unsigned position = i * kSplitThreads + threadIdx.x; position < tiles.size())
      out[shifts[keys[i] >> kIndexBits] + position] = tiles.element(keys[i] & ((1U << kIndexBits) - 1));
}

}  // namespace detail

/// How many elements each rank has for each other.
class CountTable {
 public:
  explicit CountTable(int ranks) : rows_(ranks, std::vector<std::size_t>(ranks)), columns_(rows_) {}

  /// The counts of a rank's input and of its output, as alltoall takes them.
  [[nodiscard]] Counts sent_by(Rank rank) const { return rows_.at(rank); }
  [[nodiscard]] Counts received_by(Rank rank) const { return columns_.at(rank); }
  [[nodiscard]] std::size_t total_for(Rank rank) const {
    return std::accumulate(columns_.at(rank).begin(), columns_.at(rank).end(), std::size_t{0});
  }

 private:
  friend class Multisplit;

  std::vector<std::vector<std::size_t>> rows_, columns_;
};

class Multisplit {
 public:
  static constexpr std::size_t kMostElements = std::size_t{1} << 31;

  /// Allocates for up to `capacity` elements on each rank. The group must outlive this.
  Multisplit(const DeviceGroup& gpus, std::size_t capacity) : capacity_(capacity), seats_(gpus.size()) {
    if (capacity > kMostElements) refuse("a rank can split at most 2^31 elements, not " + std::to_string(capacity));
    for (Rank rank = 0; rank < gpus.size(); ++rank) {
      Seat& seat = seats_[rank];
      seat.stream = gpus.stream(rank);
      const detail::OnDevice on(seat.device = gpus.device(rank));
      detail::check(
          "cub::DeviceScan::ExclusiveSum",
          cub::DeviceScan::ExclusiveSum(nullptr, seat.scratch_bytes, seat.places.get(), places_for(capacity)));
      seat.scratch.reset(allocate(cudaMalloc, "cudaMalloc", seat.scratch_bytes / sizeof(unsigned) + 1));
      seat.places.reset(allocate(cudaMalloc, "cudaMalloc", places_for(capacity)));
      seat.starts.reset(allocate(cudaMallocHost, "cudaMallocHost", ranks() + 2));
    }
  }

  /// Queues, on the rank's stream, a copy of `in` to `out` in the order of `destination(element)`. Elements with the
  /// same destination keep their order. `destination` runs on the device, and must always give an element the same.
  template <class T, class Destination>
  void split(Rank rank, std::span<const std::type_identity_t<T>> in, std::span<T> out, Destination destination) {
    if (rank < 0 || rank >= std::ssize(seats_)) refuse("there is no rank " + std::to_string(rank));
    if (in.size() > capacity_ || in.size() != out.size())
      refuse("the input has " + std::to_string(in.size()) + " elements and the output " + std::to_string(out.size()) +
             "; they must have the same number, and at most " + std::to_string(capacity_));
    if (std::less<const T*>()(in.data(), out.data() + out.size()) &&
        std::less<const T*>()(out.data(), in.data() + in.size()))
      refuse("the input and the output overlap");
    Seat& seat = seats_[rank];
    seat.has_counts = !in.empty();
    if (in.empty()) return;

    const detail::OnDevice on(seat.device);
    const unsigned blocks = tiles_for(in.size());
    const detail::Tiles<T, Destination> tiles = {in.data(), static_cast<unsigned>(in.size()), ranks(), destination,
                                                 seat.places.get()};
    detail::count_tiles<<<blocks, detail::kSplitThreads, 0, seat.stream>>>(tiles);
    detail::check("the launch of count_tiles", cudaGetLastError());
    detail::check("cub::DeviceScan::ExclusiveSum",
                  cub::DeviceScan::ExclusiveSum(seat.scratch.get(), seat.scratch_bytes, tiles.places,
                                                places_for(in.size()), seat.stream));
    detail::move_tiles<<<blocks, detail::kSplitThreads, 0, seat.stream>>>(tiles, std::bit_width(ranks()), out.data());
    detail::check("the launch of move_tiles", cudaGetLastError());
    detail::check("cudaMemcpy2DAsync",
                  cudaMemcpy2DAsync(seat.starts.get(), sizeof(unsigned), tiles.places, blocks * sizeof(unsigned),
                                    sizeof(unsigned), ranks() + 2, cudaMemcpyDeviceToHost, seat.stream));
  }

  /// Waits for the streams of the ranks that have split since the last table was taken. The other ranks send nothing.
  CountTable counts() {
    CountTable table(ranks());
    std::string problem;
    for (unsigned from = 0; from < ranks(); ++from) {
      Seat& seat = seats_[from];
      if (!std::exchange(seat.has_counts, false)) continue;
      const detail::OnDevice on(seat.device);
      detail::check("cudaStreamSynchronize", cudaStreamSynchronize(seat.stream));
      const unsigned* starts = seat.starts.get();
      for (unsigned to = 0; to < ranks(); ++to)
        table.rows_[from][to] = table.columns_[to][from] = starts[to + 1] - starts[to];
      if (const unsigned strays = starts[ranks() + 1] - starts[ranks()]; strays > 0)
        problem = std::to_string(strays) + " elements of rank " + std::to_string(from) +
                  " have a destination that is not from 0 to " + std::to_string(ranks() - 1);
    }
    if (!problem.empty()) refuse(problem);
    return table;
  }

 private:
  using Words = std::unique_ptr<unsigned, cudaError_t (*)(void*)>;
  struct Seat {
    int device = 0;
    Stream stream = nullptr;
    std::size_t scratch_bytes = 0;
    Words scratch{nullptr, cudaFree}, places{nullptr, cudaFree};
    Words starts{nullptr, cudaFreeHost};  ///< Where each bin starts, and the last ends.
    bool has_counts = false;
  };

  [[noreturn]] static void refuse(const std::string& why) { throw Error(Error::Kind::argument, "multisplit: " + why); }
  static unsigned* allocate(cudaError_t (*call)(void**, std::size_t), const char* name, std::size_t words) {
    void* memory = nullptr;
    detail::check(name, call(&memory, words * sizeof(unsigned)));
    return static_cast<unsigned*>(memory);
  }
  static unsigned tiles_for(std::size_t count) {
    return static_cast<unsigned>((count + detail::kSplitTile - 1) / detail::kSplitTile);
  }
  [[nodiscard]] unsigned ranks() const { return static_cast<unsigned>(seats_.size()); }
  [[nodiscard]] unsigned places_for(std::size_t count) const { return (ranks() + 1) * tiles_for(count) + 1; }

  std::size_t capacity_;
  std::vector<Seat> seats_;
};

}  // namespace tutti::cuda
