#include "communicator/short_queue.hpp"

namespace tutti {

ShortQueue::ShortQueue(Exchange exchange, Group& group, const CostModel& model, const Preferences& preferences)
    : path_(std::move(exchange), group, model, preferences), group_(group), model_(model), preferences_(preferences) {
  using enum Collective;
  for (int index = 0; index < kCollectives; ++index) {
    const auto kind = static_cast<Collective>(index);
    if (has_private_lengths(kind) || path_.relays(kind)) continue;
    // Unless every rank would hear of a lack of room, the payload must fit its line.
    const bool all_hear = group.members().size() == 2 || (kind != gather && kind != reduce && kind < scan);
    limits_[index] =
        all_hear ? path_.limit(kind) : std::min<std::uint32_t>(path_.limit(kind), Exchange::kLineBytes + 1);
  }
}

Range ShortQueue::writers(const Signature& signature) const {
  using enum Collective;
  const Collective kind = signature.collective;
  if (kind == bcast || kind == scatter) return {signature.root, signature.root + 1};
  return {0, group_.members().size()};
}

Range ShortQueue::sources(const Signature& signature) const {
  using enum Collective;
  const Collective kind = signature.collective;
  const Rank me = group_.members().me;
  if ((kind == gather || kind == reduce) && me != signature.root) return {};
  return kind >= scan ? Range{0, me} : writers(signature);
}

template <ShortPath::Half half>
void ShortQueue::run(const QueuedCall& queued) {
  static constexpr auto kHalves = []<int... kinds>(std::integer_sequence<int, kinds...>) {
    return std::array{&ShortPath::run_half<static_cast<Collective>(kinds), half>...};
  }(std::make_integer_sequence<int, kCollectives>());
  (path_.*kHalves[static_cast<int>(queued.call.signature.collective)])(queued.call, queued.buffers);
}

[[gnu::hot]] bool ShortQueue::add(Operation& operation) {
  auto& queued = static_cast<QueuedCall&>(operation);  // NOLINT(*-static-cast-downcast)
  queued.behind = nullptr;
  (first_ == nullptr ? first_ : last_->behind) = &queued;
  last_ = &queued;
  if (unposted_ == nullptr) unposted_ = &queued;
  post_what_fits();
  const Range from = sources(queued.call.signature);
  return unposted_ == nullptr && from.size() == (from.contains(group_.members().me) ? 1 : 0);
}

std::optional<Rank> ShortQueue::find_late_reader() {
  exchange_.enter(posted_ + 1, unposted_->envelope.digest);
  const Signature& signature = unposted_->call.signature;
  if (!writers(signature).contains(group_.members().me)) return std::nullopt;
  const bool block_each = deals(signature.collective) && !has_total_length(signature.collective);
  return exchange_.find_late_reader(signature.bytes * (block_each ? group_.members().size() - 1 : 1));
}

[[gnu::hot]] void ShortQueue::post_what_fits() {
  for (; unposted_ != nullptr && posted_ - finished_ < kMostAhead && !find_late_reader(); ++posted_) {
    run<ShortPath::Half::post>(*unposted_);
    unposted_->lacked_room = exchange_.lacked_room();
    unposted_ = unposted_->behind;
  }
}

[[gnu::hot]] Shortcut::Exit ShortQueue::advance() {
  if (unposted_ != nullptr) post_what_fits();
  if (first_ == unposted_) return {};
  QueuedCall& queued = *first_;
  const Signature& signature = queued.call.signature;
  const Rank me = group_.members().me;
  const Range from = sources(signature);
  exchange_.enter(finished_ + 1, queued.envelope.digest);
  for (heard_until_ = std::max(heard_until_, from.first); heard_until_ < from.end; ++heard_until_) {
    if (heard_until_ == me) continue;
    const Exchange::News news = exchange_.news_of(heard_until_, signature.bytes);
    if (news == Exchange::News::none) {
      for (Rank later = heard_until_ + 1; later < from.end; ++later)
        if (later != me) exchange_.expect(later);
      return {};
    }
    any_lacked_room_ |= news == Exchange::News::lacked_room;
  }
  heard_until_ = 0;
  const bool done = !std::exchange(any_lacked_room_, false) && !queued.lacked_room;
  if (done) {
    run<ShortPath::Half::read>(queued);
  } else {
    const std::shared_ptr<const Program> program = group_.program(queued.call, model_, preferences_);
    queued.schedule = {program, &program->schedule};
    for (Rank peer = from.first; peer < from.end; ++peer)
      if (peer != me) exchange_.read(peer, 0);  // A slot goes back only once it has been read.
  }
  exchange_.leave();
  ++finished_;
  first_ = queued.behind;
  return {&queued, done};
}

void ShortQueue::abandon() { first_ = unposted_ = nullptr; }

std::vector<Rank> ShortQueue::awaited() {
  std::vector<Rank> ranks;
  if (first_ == nullptr) return ranks;
  if (first_ == unposted_) {
    if (const std::optional<Rank> late = find_late_reader()) ranks.push_back(*late);
    return ranks;
  }
  exchange_.enter(finished_ + 1, first_->envelope.digest);
  const Range from = sources(first_->call.signature);
  for (Rank peer = from.first; peer < from.end; ++peer)
    if (peer != group_.members().me && exchange_.news_of(peer, 0) == Exchange::News::none) ranks.push_back(peer);
  return ranks;
}

}  // namespace tutti
