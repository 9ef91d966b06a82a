// Multisplit into 8, beside a compaction pass for each destination and beside a radix sort on the same three bits.
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_select.cuh>

#include "timing.cuh"
#include "tutti/cuda_multisplit.cuh"

namespace {

constexpr int kBits = 3, kParts = 1 << kBits, kCount = 1 << 26;

struct LowBits {
  __device__ unsigned operator()(std::uint64_t key) const { return key % kParts; }
};

struct IsFor {
  unsigned part;

  __device__ bool operator()(std::uint64_t key) const { return LowBits()(key) == part; }
};

}  // namespace

int main() {
  using Key = std::uint64_t;
  Key* in = bench::device_memory<Key>(kCount * sizeof(Key));
  Key* out = bench::device_memory<Key>(kCount * sizeof(Key));
  int* selected = bench::device_memory<int>(sizeof(int));
  std::size_t scratch_bytes = 2 * sizeof(Key) * kCount;
  void* scratch = bench::device_memory(scratch_bytes);
  tutti::cuda::DeviceGroup gpus(std::vector<tutti::cuda::Placement>(kParts, 0), {{"gpu-pool", "1M"}});
  tutti::cuda::Multisplit multisplit(gpus, kCount);

  const double split =
      bench::seconds_of(5, [&] { multisplit.split(0, std::span(in, kCount), std::span(out, kCount), LowBits()); });
  const double compactions = bench::seconds_of(5, [&] {
    for (unsigned part = 0; part < kParts; ++part)
      CHECK(cub::DeviceSelect::If(scratch, scratch_bytes, in, out, selected, kCount, IsFor{part}));
  });
  const double sort = bench::seconds_of(
      5, [&] { CHECK(cub::DeviceRadixSort::SortKeys(scratch, scratch_bytes, in, out, kCount, 0, kBits)); });
  bench::report("multisplit of 64 Mi 8-byte keys", split, compactions / split, "a compaction for each", 3);
  bench::report("multisplit of 64 Mi 8-byte keys", split, sort / split, "CUB's radix sort", 1);
}
