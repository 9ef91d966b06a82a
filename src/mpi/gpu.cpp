#include "mpi/gpu.hpp"

#include <dlfcn.h>

#include <algorithm>

#include "communicator/census.hpp"
#include "cuda/packing.hpp"

namespace tutti::mpi {
namespace {

/// Open MPI, MPICH and those derived from them can say.
std::optional<bool> ask_if_cuda_aware() {
  const auto ask = reinterpret_cast<int (*)()>(dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support"));
  dlerror();  // A look-up that failed is not the program's.
  return ask != nullptr ? std::optional(ask() != 0) : std::nullopt;
}

bool holds_everywhere(Fabric& fabric, bool here) {
  return std::ranges::count(gather_from_all<char>(fabric, here ? 1 : 0), 0) == 0;
}

bool has_data(const Typed& block) { return block.count > 0 && find_datatype(block.type)->size > 0; }

/// The GPU that holds a block with data.
std::optional<int> gpu_of(const Typed& block) {
  const void* first = shifted(block.buffer, find_datatype(block.type)->layout.first());
  if (is_plainly_host(first) || !may_be_on_device(first)) return std::nullopt;
  const cuda::Whereabouts where = cuda::locate(first);
  return where.is_on_device ? std::optional(where.ordinal) : std::nullopt;
}

/// Managed memory counts as a GPU's, but any MPI can read it.
bool is_hidden_from_host(const Typed& block) {
  return gpu_of(block) && !cuda::locate(shifted(block.buffer, find_datatype(block.type)->layout.first())).is_managed;
}

cuda::Residence residence_of(const Interception& call, Team& team) try {
  cuda::Residence residence;
  for (const std::vector<Typed>& side : call.blocks(call.arguments, team.rank(), team.size()))
    for (const Typed& block : side) {
      if (!has_data(block)) continue;
      const Datatype& type = *find_datatype(block.type);
      const std::optional<int> ordinal = !type.opaque && type.layout.is_run(block.count) ? gpu_of(block) : std::nullopt;
      if (!ordinal || (residence.ordinal && residence.ordinal != ordinal)) return {false, std::nullopt};
      residence.ordinal = ordinal;
    }
  return residence;
} catch (...) {
  team.abort();
  throw;
}

}  // namespace

Gpu::Gpu(Runtime& runtime, MpiFabric::TestSome test_some)
    : fabric_(MPI_COMM_WORLD, test_some),
      host_is_aware_(runtime.settings().gpu_aware_host ? runtime.settings().gpu_aware_host : ask_if_cuda_aware()),
      station_(runtime, fabric_, {holds_everywhere(fabric_, host_is_aware_.value_or(false))}),
      host_pool_(runtime.settings().gpu_pool_bytes / 2) {}

bool Gpu::run(const Interception& call, Comm& comm, const Translation& translation) {
  if (!cuda::Station::may_run(translation.call.signature)) return false;
  const Group& group = *comm.group;
  if (!comm.repertoire)
    comm.repertoire = std::make_shared<cuda::Repertoire>(group.layout(), comm.team->rank(), job->runtime->model(),
                                                         job->runtime->settings().preferences);
  const bool ran = station_.run({*comm.team, group, *comm.repertoire}, translation.call, translation.buffers,
                                residence_of(call, *comm.team));
  calls_on_device_ += ran ? 1 : 0;
  return ran;
}

cuda::Device& Gpu::device(int ordinal) {
  const std::lock_guard hold(devices_lock_);
  std::shared_ptr<cuda::Device>& device = devices_[ordinal];
  if (!device) device = cuda::open_device(ordinal);
  return *device;
}

cuda::Memory Gpu::memory_for(std::span<const Typed> blocks, std::uint64_t bytes) {
  const auto block = std::ranges::find_if(blocks, has_data);
  const std::optional<int> ordinal = block != blocks.end() ? gpu_of(*block) : std::nullopt;
  return ordinal ? host_pool_.take(device(*ordinal), bytes) : cuda::pageable_memory(bytes);
}

bool Gpu::stage(const Typed& block, std::byte* packed, bool to_packed) {
  const Datatype& type = *find_datatype(block.type);
  const std::optional<int> ordinal = gpu_of(block);
  if (type.opaque && host_is_aware_ == false && is_hidden_from_host(block))
    refuse(MPI_ERR_TYPE, "only the host MPI knows this datatype's layout, and it cannot read GPU memory");
  if (!ordinal || type.opaque) return false;
  cuda::Device& holder = device(*ordinal);
  cuda::copy_packed(holder, cuda::thread_stream(), type.layout, block.buffer, block.count, packed, to_packed);
  holder.synchronize(cuda::thread_stream());
  staged_bytes_ += block.count * type.size;
  return true;
}

void Gpu::vet(const Interception& call, const Team& team, Route route) const {
  if (host_is_aware_ != false) return;
  Tables tables;
  Translation checked;
  call.translate(call.arguments, call.form, team.rank(), team.size(), tables, checked);
  for (const std::vector<Typed>& side : call.blocks(call.arguments, team.rank(), team.size()))
    for (const Typed& block : side)
      if (has_data(block) && is_hidden_from_host(block))
        throw Problem{MPI_ERR_BUFFER,
                      std::string("the buffer is in GPU memory, which the host MPI cannot read, and ") +
                          (route == Route::thread_level ? "across nodes Tutti takes this call only with --offload"
                                                        : "Tutti does not take this call; --report says why")};
}

std::string Gpu::describe() const {
  const std::uint64_t own[] = {calls_on_device_, staged_bytes_};
  std::uint64_t totals[std::size(own)] = {};
  PMPI_Reduce(own, totals, std::size(own), MPI_UINT64_T, MPI_SUM, 0, fabric_.comm());
  return "On GPUs, all ranks together ran " + std::to_string(totals[0]) + " calls; other calls staged " +
         std::to_string(totals[1]) + " bytes through the host\n";
}

}  // namespace tutti::mpi
