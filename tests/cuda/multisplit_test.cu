// Multisplit against std::stable_sort. It needs a real GPU, so only `./dev gpu` builds and runs it.
#include <algorithm>
#include <cstdio>
#include <random>

#include "tutti/cuda_multisplit.cuh"

namespace {

using tutti::cuda::detail::check;

struct Item {
  int destination;
  unsigned serial;

  bool operator==(const Item&) const = default;
};

struct ByField {
  __device__ int operator()(Item item) const { return item.destination; }
};

/// Splits on the last rank. Destinations are drawn from `spread` numbers, which may be more than there are ranks.
bool splits_stably(int ranks, unsigned count, int spread) {
  tutti::cuda::DeviceGroup gpus(std::vector<tutti::cuda::Placement>(ranks, 0), {{"gpu-pool", "1M"}});
  tutti::cuda::Multisplit multisplit(gpus, count);
  std::mt19937 random(count);
  std::vector<Item> items(count), result(count);
  std::vector<std::size_t> counts(std::max(ranks, spread));
  for (unsigned i = 0; i < count; ++i) ++counts[(items[i] = {static_cast<int>(random() % spread), i}).destination];
  const std::size_t bytes = count * sizeof(Item);
  Item* in = nullptr;
  check("cudaMalloc", cudaMalloc(&in, 2 * bytes + 1));
  const std::unique_ptr<Item, cudaError_t (*)(void*)> owner(in, cudaFree);
  check("cudaMemcpy", cudaMemcpy(in, items.data(), bytes, cudaMemcpyDefault));

  multisplit.split(ranks - 1, std::span(in, count), std::span(in + count, count), ByField());
  try {
    const tutti::cuda::CountTable table = multisplit.counts();
    check("cudaMemcpy", cudaMemcpy(result.data(), in + count, bytes, cudaMemcpyDefault));
    std::stable_sort(items.begin(), items.end(), [](Item a, Item b) { return a.destination < b.destination; });
    return result == items && std::ranges::equal(table.sent_by(ranks - 1), counts) && table.total_for(0) == counts[0];
  } catch (const tutti::Error& error) {
    if (error.kind() != tutti::Error::Kind::argument) throw;
    return spread > ranks;
  }
}

}  // namespace

int main() {
  int failures = 0;
  const auto expect = [&](int ranks, unsigned count, int spread) {
    if (splits_stably(ranks, count, spread)) return;
    std::printf("FAIL: %u elements for %d of %d ranks\n", count, spread, ranks);
    ++failures;
  };
  for (const int ranks : {1, 3, 8, 64})
    for (const unsigned count : {0, 1, 2047, 2048, 2049, 100003}) expect(ranks, count, ranks);
  expect(8, 5000, 1);
  expect(8, 5000, 9);
  std::printf("%d failures\n", failures);
  return failures == 0 ? 0 : 1;
}
