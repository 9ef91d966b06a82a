#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>

#include "cli/bench/results.hpp"

namespace tutti::cli {
namespace {

using Json = nlohmann::ordered_json;

double rounded(double value) { return std::stod(fmt::format("{:.5g}", value)); }

std::string key_of(const Metric& metric) {
  std::string key = fmt::format("{}_{}", metric.name, metric.is_time ? "us" : "percent");
  std::replace(key.begin(), key.end(), ' ', '_');
  return key;
}

Json json_of(const Results& results, const Point& point) {
  Json json = {{"collective", results.name_of(point)}, {"type", name_of(point.type)}, {"bytes", point.bytes}};
  if (point.collective == Collective::barrier) json["type"] = nullptr;
  for (std::size_t index = 0; index < results.metrics.size(); ++index) {
    const Figure& figure = point.figures[index];
    Json& entry = json[key_of(results.metrics[index])];
    entry = {{"tutti", rounded(figure.tutti)}, {"mpi", rounded(figure.host)}};
    if (results.metrics[index].is_time) entry["speedup"] = rounded(figure.speedup);
  }
  return json;
}

}  // namespace

std::string to_json(const Results& results) {
  Json json = {{"format", "tutti-bench"},     {"version", 1},
               {"tutti", TUTTI_VERSION},      {"mpi", results.mpi},
               {"library", results.library},  {"processor", results.processor},
               {"ranks", results.ranks},      {"nodes", results.nodes},
               {"settings", results.settings}};
  if (results.noise_ms) json["noise_ms"] = *results.noise_ms;
  if (results.form == Form::nonblocking) json["meanwhile"] = results.computes ? "compute" : "sleep";
  for (std::size_t index = 0; index < results.metrics.size(); ++index)
    if (results.metrics[index].is_time)
      json["mean_speedup"][key_of(results.metrics[index])] = rounded(results.mean_speedup(index));
  for (const Point& point : results.points) json["points"].push_back(json_of(results, point));
  // A path need not be UTF-8.
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace tutti::cli
