// A tuning profile: the cost model's rates for one kind of machine, as a versioned JSON file.
#pragma once

#include <filesystem>
#include <string>

#include "algorithms/cost.hpp"

namespace tutti {

/// The profile of this machine with these rates.
std::string profile_text(const CostModel& model);

/// Throws Error::Kind::argument, naming the cause, if the file is damaged, is no profile, is from a later release, or
/// was measured on another kind of processor. `anywhere` waives the last, for planning on a login node.
CostModel load_profile(const std::filesystem::path& file, bool anywhere = false);

}  // namespace tutti
