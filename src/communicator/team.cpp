#include "communicator/team.hpp"

namespace tutti {
namespace {

/// Many communicators are used once or twice. They would not earn back what a board costs.
constexpr std::uint64_t kCallsBeforeBoard = 3;

}  // namespace

Team::Team(Runtime& runtime, std::uint64_t id, std::shared_ptr<Group> group)
    : context_(id, group->members()), runtime_(runtime), group_(std::move(group)) {
  runtime_.engine().open(context_);
}

Team::~Team() {
  if (!context_.has_failed()) {
    context_.begin({.form = Form::closing});
    context_.end();
  }
  runtime_.engine().close(context_);
}

void Team::end_call() {
  context_.end();
  if (context_.sequence() == kCallsBeforeBoard) take_seat();
}

void Team::take_seat() {
  const Members& members = context_.members();
  if (members.local_count == 1) return;
  runtime_.engine().seat(context_, runtime_.memory()->board(context_.id(), members.local_count));
  const Preferences& forced = runtime_.settings().preferences;
  if (!context_.board() || members.spans_nodes()) return;
  std::vector<Desks*> desks;
  for (const Process process : members.processes) desks.push_back(&runtime_.area_of(process).desks);
  short_path_.emplace(Exchange(runtime_.engine(), context_, runtime_.desks(), std::move(desks)), *group_,
                      runtime_.model());
  for (int kind = 0; kind < kCollectives; ++kind)
    if (!forced.algorithm[kind].empty()) short_path_->refuse(static_cast<Collective>(kind));
}

void Team::run(const Call& call, const Buffers& buffers) {
  static constexpr auto kRunners = []<int... kinds>(std::integer_sequence<int, kinds...>) {
    return std::array{&Team::run<static_cast<Collective>(kinds)>...};
  }
  (std::make_integer_sequence<int, kCollectives>());
  (this->*kRunners[static_cast<int>(call.signature.collective)])(call, buffers);
}

void Team::skip(Collective collective, Rank root) {
  if (context_.has_failed()) throw Failure{context_.dispute()};
  context_.begin({.root = root, .collective = collective, .form = Form::elsewhere});
  end_call();
}

void Team::run_general(const Call& call, const Buffers& buffers, bool moves_nothing) {
  if (context_.has_failed()) throw Failure{context_.dispute()};
  context_.begin(call.signature);
  if (!moves_nothing) run_schedule(call, buffers);
  end_call();
}

void Team::run_schedule(const Call& call, const Buffers& buffers) {
  auto recent = std::find_if(recent_.begin(), recent_.end(),
                             [&](const Recent& r) { return r.program && r.program->serves(call); });
  if (recent == recent_.end()) {
    recent = recent_.begin() + next_recent_++ % recent_.size();
    recent->program = group_->program(call, runtime_.model(), runtime_.settings().preferences);
    if (!recent->operation) recent->operation = std::make_unique<Operation>();
    recent->operation->context = &context_;
    recent->operation->schedule = {recent->program, &recent->program->schedule};
  }
  Operation& operation = *recent->operation;
  operation.envelope = context_.envelope(call.signature);
  operation.buffers = buffers;
  runtime_.engine().run(operation);
  if (!operation.has_failed()) return;
  runtime_.engine().bury(std::move(recent->operation));
  recent->program.reset();
  throw Failure{context_.dispute()};
}

}  // namespace tutti
