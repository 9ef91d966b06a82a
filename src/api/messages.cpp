// A message is a broadcast in a team of its two ranks, made for it alone. Making a team needs no messages, so sends and
// receives get the engine's transports, flow control, background progress and fault finding.
#include <fmt/format.h>

#include "api/state.hpp"
#include "schedule/hash.hpp"

namespace tutti {

Error Route::explain(const Dispute& dispute) const {
  // A pair's ranks are in the communicator's order.
  const auto rank = [&](int party) { return dispute.ranks[party] == 0 ? std::min(from, to) : std::max(from, to); };
  const auto error = [&](Error::Kind kind, const std::string& what) {
    return Error(kind, fmt::format("the message from rank {} to rank {} with tag {} failed: {}", from, to, tag, what));
  };
  switch (dispute.kind) {
    case Dispute::Kind::late:
      return error(Error::Kind::peer, fmt::format("rank {} timed out; rank {} never arrived", rank(1), rank(0)));
    case Dispute::Kind::died: return error(Error::Kind::peer, fmt::format("rank {} has died or left the job", rank(0)));
    case Dispute::Kind::aborted: return error(Error::Kind::peer, fmt::format("rank {} has aborted it", rank(0)));
    case Dispute::Kind::broken: return error(Error::Kind::peer, fmt::format("the network of rank {} failed", rank(0)));
    case Dispute::Kind::starved: return error(Error::Kind::system, fmt::format("rank {} ran out of memory", rank(0)));
    default: break;
  }
  const int sender = rank(0) == from ? 0 : 1;
  return error(Error::Kind::disagreement,
               fmt::format("{} bytes are sent and {} expected", dispute.signatures[sender].bytes,
                           dispute.signatures[1 - sender].bytes));
}

std::uint64_t Communicator::State::next_message(const Route& route) const {
  const auto count = messages.find(route);
  return mix(mix(mix(mix(~id, route.from), route.to), route.tag), count == messages.end() ? 0 : count->second);
}

Request Communicator::start_message(std::span<std::byte> data, Rank from, Rank to, int tag) {
  const Rank me = rank(), peer = from == me ? to : from, low = std::min(from, to);
  if (peer < 0 || peer >= size() || peer == me)
    throw Error(Error::Kind::argument,
                fmt::format("rank {} of {} cannot exchange messages with rank {}", me, size(), peer));
  Runtime& runtime = state_->family->runtime;
  std::shared_ptr<Group>& pair = state_->pairs[peer];
  const std::vector<Process>& processes = state_->group->members().processes;
  if (!pair) pair = runtime.group({processes[low], processes[std::max(from, to)]});

  const Route route = {from, to, tag};
  Request request = Family::new_request(state_->family);
  Request::State& state = *request.state_;
  state.message = route;
  state.binding.bind({.collective = Collective::bcast, .out = data, .root = from == low ? 0 : 1}, Form::nonblocking,
                     pair->members().me, 2);
  std::make_shared<Team>(runtime, state_->next_message(route), pair)
      ->prepare(state.pending, state.binding.call, state.binding.buffers);
  ++state_->messages[route];
  try {
    state.pending.start();
  } catch (const Failure& failure) {
    throw route.explain(failure.dispute);
  }
  if (from == me) state.pending.hail();
  return request;
}

std::optional<Rank> Communicator::probe(int tag) {
  // In turn, so that a busy sender does not hide the others.
  for (int tried = 0; tried < size(); ++tried) {
    const Rank peer = state_->last_probed = (state_->last_probed + 1) % size();
    if (peer != rank() && state_->family->runtime.engine().has_heard_of(state_->next_message({peer, rank(), tag}), 1))
      return peer;
  }
  return std::nullopt;
}

}  // namespace tutti
