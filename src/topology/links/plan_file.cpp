#include "links/plan_file.hpp"

#include <fmt/format.h>

#include "links/gossip_file.hpp"
#include "links/json.hpp"
#include "links/refuse.hpp"
#include "links/text.hpp"

namespace tutti::links {
namespace {

constexpr std::string_view plan_format = "tutti-plan";
constexpr int plan_version = 1;

Rank read_rank(const Json& value, const Plan& plan) { return value.integer(0, plan.ranks - 1, "a rank"); }

Route read_route(const Json& value, const Plan& plan) {
  value.allow_keys({"pieces", "hops"});
  Route route{value["pieces"].integer(1, plan.pieces), {}};
  for (const Json& hop : value["hops"].items()) {
    const std::vector<Json> fields = hop.items(3);
    route.hops.push_back({read_rank(fields[0], plan), read_rank(fields[1], plan), fields[2].integer(0, max_steps - 1)});
  }
  return route;
}

Plan read_tutti_plan(const Json& document) {
  document.require_format(plan_format, plan_version);
  document.allow_keys({"format", "version", "collective", "ranks", "root", "pieces", "predicted", "messages"});
  const Collective collective = collective_named(document["collective"].text());
  const Rank ranks = document["ranks"].integer(2, max_ranks);
  const Rank root = has_root(collective) ? document["root"].integer(0, ranks - 1, "a rank") : 0;
  Plan plan = unrouted_plan(collective, ranks, root);
  plan.pieces = document["pieces"].integer(1, max_pieces);
  for (const Json& entry : document["messages"].items()) {
    entry.allow_keys({"source", "destination", "routes"});
    const Rank destination =
        uses_trees(collective) && !entry.has("destination") ? every_rank : read_rank(entry["destination"], plan);
    Message& message = plan.messages[message_index(plan, read_rank(entry["source"], plan), destination)];
    for (const Json& route : entry["routes"].items()) message.routes.push_back(read_route(route, plan));
  }
  return plan;
}

std::string format_message(const Message& message) {
  std::vector<std::string> routes;
  for (const Route& route : message.routes) {
    std::vector<std::string> hops;
    hops.reserve(route.hops.size());
    for (const Hop& hop : route.hops) hops.push_back(fmt::format("[{},{},{}]", hop.from, hop.to, hop.step));
    routes.push_back(fmt::format(R"({{"pieces": {}, "hops": [{}]}})", route.pieces, fmt::join(hops, ", ")));
  }
  return fmt::format("{{\"source\": {}, {}\"routes\": [\n      {}]}}", message.source,
                     message.destination == every_rank ? "" : fmt::format("\"destination\": {}, ", message.destination),
                     fmt::join(routes, ",\n      "));
}

}  // namespace

Plan parse_plan(std::string_view text) {
  const Json document = Json::parse(text);
  if (!document.has("format") && !document.has("type")) {
    refuse(R"(not a plan: it has neither Tutti's key "format" nor Gossip's key "type")");
  }
  Plan plan = document.has("format") ? read_tutti_plan(document) : read_gossip_plan(document);
  check_plan(plan);
  return plan;
}

Plan load_plan(const std::string& path) { return parse_file(path, max_plan_bytes, parse_plan); }

std::string to_tutti_json(const Plan& plan, const std::optional<Prediction>& prediction) {
  std::string text = fmt::format("{{\n  \"format\": \"{}\",\n  \"version\": {},\n  \"collective\": \"{}\",\n",
                                 plan_format, plan_version, name_of(plan.collective));
  text += fmt::format("  \"ranks\": {},\n", plan.ranks);
  if (has_root(plan.collective)) text += fmt::format("  \"root\": {},\n", plan.root);
  text += fmt::format("  \"pieces\": {},\n", plan.pieces);
  if (prediction) {
    text += fmt::format("  \"predicted\": {{\"time\": {:.9g}, \"bound\": {:.9g}, \"direct_time\": {:.9g}}},\n",
                        prediction->time, prediction->bound, prediction->direct_time);
  }
  std::vector<std::string> messages;
  messages.reserve(plan.messages.size());
  for (const Message& message : plan.messages) messages.push_back(format_message(message));
  return text + fmt::format("  \"messages\": [\n    {}\n  ]\n}}\n", fmt::join(messages, ",\n    "));
}

}  // namespace tutti::links
