// Readers of `nvidia-smi topo -m` and `rocm-smi --showtopo`.
#pragma once

#include <span>

#include "links/gpu_machine.hpp"
#include "links/text.hpp"

namespace tutti::links {

bool is_rocm_smi(std::span<const Line> lines);
GpuMachine read_rocm_smi(std::span<const Line> lines);
GpuMachine read_nvidia_smi(std::span<const Line> lines);

}  // namespace tutti::links
