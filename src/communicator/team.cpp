#include "communicator/team.hpp"

#include <exception>

#include "schedule/hash.hpp"

namespace tutti {
namespace {

/// Many communicators are used once or twice. They would not earn back what a board costs.
constexpr std::uint64_t kCallsBeforeBoard = 3;
/// Unlike any count of calls or creations, from which contexts get their ids.
constexpr std::uint64_t kQueueSalt = std::uint64_t{1} << 62;

}  // namespace

Team::Team(Runtime& runtime, std::uint64_t id, std::shared_ptr<Group> group, Team* parent)
    : context_(id, group->members()), runtime_(runtime), group_(std::move(group)) {
  runtime_.engine().open(context_, parent != nullptr ? &parent->context_ : nullptr);
}

Team::~Team() {
  if (!context_.has_failed()) {
    context_.begin({.form = Form::closing});
    context_.end();
  }
  runtime_.engine().close(context_, std::uncaught_exceptions() > 0 && !context_.has_failed());
  if (context_.has_failed()) leave_missed_boards();
  if (recent_[0].operation) group_->swap_spare(std::move(recent_[0]));
}

[[gnu::hot]] void Team::end_call() {
  context_.end();
  if (context_.sequence() >= kCallsBeforeBoard && std::exchange(wants_seat_, false)) take_seat();
}

void Team::take_seat() {
  const Members& members = context_.members();
  if (members.local_count == 1) return;
  runtime_.engine().seat(context_, find_board(context_.id(), !members.spans_nodes()));
  if (!context_.board() || members.spans_nodes()) return;
  short_path_ = std::make_unique<ShortPath>(exchange_at(context_.board()), *group_, runtime_.model(),
                                            runtime_.settings().preferences);
}

std::uint64_t Team::queue_id() const { return mix(context_.id(), kQueueSalt); }

std::shared_ptr<Seat[]> Team::find_board(std::uint64_t id, bool deep) {
  const Members& members = context_.members();
  return runtime_.memory()->board(id, members.local_count, deep ? runtime_.local_indices(members) : std::vector<int>());
}

/// A board lives until all of its ranks have come and gone, and peers may have got further before the team failed.
void Team::leave_missed_boards() {
  if (context_.members().local_count == 1) return;
  const auto leave = [&](std::uint64_t id) {
    std::shared_ptr<Seat[]> board = runtime_.memory()->existing_board(id);
    if (board && !spans_nodes()) exchange_at(std::move(board)).quit();
  };
  if (wants_seat_) leave(context_.id());
  if (!queue_) leave(queue_id());
}

Exchange Team::exchange_at(std::shared_ptr<Seat[]> board) {
  return {runtime_.engine(), context_,         *runtime_.memory(),
          std::move(board),  runtime_.desks(), runtime_.local_indices(context_.members())};
}

[[gnu::hot]] ShortQueue* Team::queue_for(const Signature& signature) {
  if (!queue_) [[unlikely]] {
    if (context_.sequence() < kCallsBeforeBoard || signature.bytes > Exchange::kMostBytesForOne) return nullptr;
    const Preferences& preferences = runtime_.settings().preferences;
    queue_ = nullptr;
    // With cores set aside, a leader's helper does the ranks' short calls for them.
    if (size() == 1 || spans_nodes() || preferences.offloaded) return nullptr;
    // No rank may run further ahead than the context's journal reaches back.
    const bool deep = context_.board() && context_.board()[0].deep() != nullptr;
    if (std::shared_ptr<Seat[]> board = find_board(queue_id(), deep))
      queue_ = std::make_unique<ShortQueue>(exchange_at(std::move(board)), *group_, runtime_.model(), preferences);
  }
  return *queue_ && (*queue_)->takes(signature) ? queue_->get() : nullptr;
}

void Team::run(const Call& call, const Buffers& buffers) {
  if (call.signature.wire != Encoding::exact) return run_general(call, buffers, false);
  static constexpr auto kRunners = []<int... kinds>(std::integer_sequence<int, kinds...>) {
    return std::array{&Team::run<static_cast<Collective>(kinds)>...};
  }(std::make_integer_sequence<int, kCollectives>());
  (this->*kRunners[static_cast<int>(call.signature.collective)])(call, buffers);
}

[[gnu::hot]] void Team::prepare(Pending& pending, const Call& call, const Buffers& buffers) {
  check();
  pending.operation_->call = call;
  pending.operation_->buffers = buffers;
  pending.manifest_ = has_private_lengths(call.signature.collective) &&
                              group_->needs_lengths(call.signature, runtime_.settings().preferences)
                          ? make_manifest()
                          : nullptr;
  if (pending.manifest_) pending.manifest_->take(call, buffers);
  if (call.signature.form != Form::persistent) {
    if (pending.team_.get() != this) pending.team_ = shared_from_this();
    return;
  }
  // Ranks may start their persistent calls in any order, so each counts its starts by itself.
  context_.begin(call.signature);
  pending.team_ = std::make_shared<Team>(runtime_, mix(context_.id(), ~context_.sequence()), group_, this);
  pending.team_->wants_seat_ = false;
  end_call();
  if (!pending.manifest_ && !is_empty(call.signature.collective, call.signature.bytes)) pending.find_schedule();
}

[[gnu::hot]] void Pending::find_schedule() {
  const Call& call = operation_->call;
  if (group_ != team_->group_ || !program_->serves(call)) {
    program_ = team_->group_->program(call, team_->runtime_.model(), team_->runtime_.settings().preferences);
    group_ = team_->group_;
  }
  if (operation_->schedule.get() != &program_->schedule) operation_->schedule = {program_, &program_->schedule};
}

[[gnu::hot]] void Pending::start() {
  Context& context = team_->context_;
  team_->check();
  const Signature& signature = operation_->call.signature;
  const bool moves = !Team::is_empty(signature.collective, signature.bytes);
  operation_->shortcut = queue_ = moves ? team_->queue_for(signature) : nullptr;
  if (moves && queue_ == nullptr && !manifest_) find_schedule();
  context.begin(signature);
  if (moves) {
    operation_->context = &context;
    context.address(operation_->envelope);
    if (manifest_) manifest_->arm(*operation_);
    team_->runtime_.engine().launch(*operation_);
  }
  team_->end_call();
}

bool Pending::test() { return team_->runtime_.engine().test(*operation_); }

[[gnu::hot]] void Pending::wait() {
  Engine& engine = team_->runtime_.engine();
  if (queue_ != nullptr && !is_over()) engine.hurry(*queue_, *operation_);
  engine.wait(*operation_);
}

bool Pending::then(std::function<void()>& callback) { return team_->runtime_.engine().then(*operation_, callback); }

[[gnu::hot]] void Pending::check() const {
  if (operation_->has_failed()) throw Failure{team_->context_.dispute()};
}

void Pending::abort() { team_->abort(); }

void Pending::hail() { team_->runtime_.engine().hail(*operation_); }

void Team::abort() {
  runtime_.engine().fail(
      context_, {Dispute::Kind::aborted, static_cast<std::uint32_t>(context_.sequence()), {rank(), rank()}, {}});
}

void Pending::clear() {
  if (operation_->has_failed())
    team_->runtime_.engine().bury(std::exchange(operation_, std::make_unique<QueuedCall>()));
  operation_->sequel = nullptr;  // Of a call that could not be launched.
  team_.reset();
}

void Team::skip(Collective collective, Rank root) {
  check();
  context_.begin({.root = root, .collective = collective, .form = Form::elsewhere});
  end_call();
}

[[gnu::hot]] void Team::run_general(const Call& call, const Buffers& buffers, bool moves_nothing) {
  check();
  context_.begin(call.signature);
  const Collective collective = call.signature.collective;
  if (has_private_lengths(collective) && group_->needs_lengths(call.signature, runtime_.settings().preferences))
    run_with_manifest(call, buffers);
  else if ((collective == Collective::alltoallv || collective == Collective::alltoallw) && has_cells() &&
           (*cells_)->are_due())
    run_in_cells(call, buffers);
  else if (!moves_nothing)
    run_schedule(call, buffers);
  end_call();
}

std::unique_ptr<Manifest> Team::make_manifest() const {
  return std::make_unique<Manifest>(group_, runtime_.model(), runtime_.settings().preferences);
}

void Team::run_with_manifest(const Call& call, const Buffers& buffers) {
  if (!manifest_) {
    manifest_ = make_manifest();
    manifest_operation_ = std::make_unique<Operation>();
  }
  manifest_->take(call, buffers);
  manifest_->arm(*manifest_operation_);
  complete(manifest_operation_);
}

bool Team::has_cells() {
  if (!cells_) {
    const std::uint32_t bytes = group_->longest_cell(runtime_.model(), runtime_.settings().preferences);
    cells_ = bytes > 0 ? std::make_unique<Cells>(size(), rank(), bytes) : nullptr;
  }
  return *cells_ != nullptr;
}

void Team::run_in_cells(const Call& call, const Buffers& buffers) {
  Cells& cells = **cells_;
  Buffers exchanged;
  const Call exchange = cells.pack(call, buffers, exchanged);
  run_schedule(exchange, exchanged);
  try {
    const Call rest = cells.unpack(call, buffers);
    // A call of its own, so that its messages are not taken for the cells'.
    context_.end();
    context_.begin(call.signature);
    run_schedule(rest, buffers);
  } catch (const Cells::Mismatch& mismatch) {
    runtime_.engine().fail(context_, Dispute::of_lengths(context_.envelope(), mismatch.sender, rank(), mismatch.sent,
                                                         call.received[mismatch.sender]));
    throw Failure{context_.dispute()};
  }
}

[[gnu::hot]] void Team::run_schedule(const Call& call, const Buffers& buffers) {
  if (!recent_[0].operation) [[unlikely]] {
    recent_[0] = group_->swap_spare({});
    next_recent_ = recent_[0].operation && recent_[0].program->serves(call) ? 1 : 0;
  }
  auto recent = std::ranges::find_if(recent_, [&](const Ready& r) { return r.operation && r.program->serves(call); });
  if (recent == recent_.end()) {
    recent = recent_.begin() + next_recent_++ % recent_.size();
    recent->program = group_->program(call, runtime_.model(), runtime_.settings().preferences);
    if (!recent->operation) recent->operation = std::make_unique<Operation>();
    recent->operation->schedule = {recent->program, &recent->program->schedule};
  }
  recent->operation->buffers = buffers;
  complete(recent->operation);
}

[[gnu::hot]] void Team::complete(std::unique_ptr<Operation>& operation) {
  operation->context = &context_;
  context_.address(operation->envelope);
  runtime_.engine().start(*operation);
  runtime_.engine().wait(*operation);
  if (!operation->has_failed()) return;
  runtime_.engine().bury(std::move(operation));
  throw Failure{context_.dispute()};
}

}  // namespace tutti
