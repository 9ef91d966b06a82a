#pragma once

namespace CLI {
class App;
}

namespace tutti::cli {

/// Adds `tutti plan`.
void add_plan_command(CLI::App& app);

}  // namespace tutti::cli
