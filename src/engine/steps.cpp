// What each kind of step does with one segment. Steps read and write transport memory in place.
#include <chrono>

#include "engine/runner.hpp"
#include "kernels/feedback.hpp"
#include "kernels/labelled.hpp"

namespace tutti {
namespace {

constexpr std::size_t kLongStepBytes = 8 << 10;

std::uint64_t offset_of(const Schedule& schedule, const Region& region, std::uint32_t segment) {
  return region.offset + std::uint64_t{segment} * schedule.pacing.segment_bytes;
}

/// For a step that casts the caller's data.
Label label_of(const Cursor& cursor) {
  const Operation& operation = *cursor.operation;
  const Region& source = operation.schedule->operands_of(*cursor.step).front().region;
  return Label::choose(operation.buffers.types[source.block], operation.envelope.signature.wire);
}

/// Null unless the step rounds a reduction's data in a call with error feedback.
std::byte* residual_of(const Cursor& cursor, std::uint32_t segment) {
  Residuals* residuals = cursor.operation->buffers.residuals;
  if (residuals == nullptr) [[likely]]
    return nullptr;
  const Schedule& schedule = *cursor.operation->schedule;
  if (schedule.reduction == nullptr || !compresses(schedule.reduction->type, cursor.step->encoding)) return nullptr;
  residuals->resize(schedule.steps.size());
  std::vector<std::byte>& residual = (*residuals)[cursor.step - schedule.steps.data()];
  residual.resize(cursor.step->target.bytes);
  return &residual[std::size_t{segment} * schedule.pacing.segment_bytes];
}

}  // namespace

[[gnu::hot]] const std::byte* Runner::locate(const Operation& operation, const Value& value, std::uint32_t segment) {
  if (value.region.storage == Storage::result) {
    Cursor::Held& held = operation.cursors_[value.producer].held(segment);
    if (held.timed) [[unlikely]]
      timed_.push_back(&held);
    return held.data + value.region.offset;
  }
  const View view = operation.buffers[value.region];
  return view.layout == nullptr ? view.address + offset_of(*operation.schedule, value.region, segment) : nullptr;
}

[[gnu::hot]] const std::byte* Runner::fetch(const Operation& operation, const Value& value, std::uint32_t segment) {
  if (const std::byte* data = locate(operation, value, segment)) return data;
  const std::size_t bytes = operation.schedule->segment_of(value.region.bytes, segment);
  std::byte* packed = scratch_.emplace_back(pool_.take(bytes)).get();
  operation.buffers[value.region].read(packed, offset_of(*operation.schedule, value.region, segment), bytes);
  return packed;
}

/// Charges the time of `read` to the located segments whose senders want to know it.
template <class Read>
void Runner::timed(const Read& read) {
  if (timed_.empty()) [[likely]]
    return read();
  const auto start = std::chrono::steady_clock::now();
  read();
  const auto nanoseconds = static_cast<std::uint32_t>((std::chrono::steady_clock::now() - start).count());
  for (Cursor::Held* held : timed_) held->read_nanoseconds += nanoseconds;
  timed_.clear();
}

[[gnu::hot]] void Runner::fold_terms(const Cursor& cursor, std::uint32_t segment, std::byte* out) {
  const Schedule& schedule = *cursor.operation->schedule;
  const std::size_t bytes = schedule.segment_of(cursor.step->target.bytes, segment);
  const Reduction* reduction = schedule.reduction;
  Term made = {out, cursor.step->encoding, 0};
  if (std::byte* residual = residual_of(cursor, segment)) [[unlikely]] {
    fold_with_feedback(*reduction, terms_, residual, out, made.encoding, bytes);
  } else if (reduction != nullptr) {
    fold(*reduction, terms_, out, made.encoding, bytes);
  } else if (made.encoding == Encoding::labelled) {
    const Label label = label_of(cursor);
    write_labelled(out, label, terms_.front().data, bytes);
    reduction = find_reduction(label.type, Op::sum);
    made = {out + kLabelBytes, label.format, 0};
  } else {
    read_labelled(out, terms_.front().data, bytes);
  }
  if (wire_tally && reduction != nullptr) wire_tally->sample(*reduction, terms_, made, bytes);
}

[[gnu::hot]] std::size_t Runner::message_bytes(const Cursor& cursor, std::uint32_t segment) {
  const Schedule& schedule = *cursor.operation->schedule;
  const Step& step = *cursor.step;
  if (step.encoding != Encoding::labelled) [[likely]]
    return schedule.stored_segment(step, segment);
  const StepIndex source = schedule.operands_of(step).front().producer;
  const Label label = step.folds ? label_of(cursor) : Label::of(cursor.operation->cursors_[source].held(segment).data);
  return label.stored_bytes(schedule.segment_of(step.target.bytes, segment));
}

[[gnu::hot]] void Runner::count_sent(const Cursor& cursor, std::uint32_t segment, std::size_t bytes) {
  const Operation& operation = *cursor.operation;
  if (cursor.transport == network_) ++tally_of(destinations_of(cursor).front().process).sent;
  if (!wire_tally || operation.envelope.signature.wire == Encoding::exact) [[likely]]
    return;
  if (cursor.transport != network_ && operation.context->members().spans_nodes()) return;
  const auto operands = operation.schedule->operands_of(*cursor.step);
  std::size_t exact = 0;
  for (const Value& value : cursor.step->folds ? operands.first(1) : operands)
    exact += operation.schedule->segment_of(value.region.bytes, segment);
  if (bytes >= exact) return;
  wire_tally->exact_bytes += static_cast<double>(exact);
  wire_tally->sent_bytes += static_cast<double>(bytes);
}

[[gnu::hot]] void Runner::produce(const Cursor& cursor, std::uint32_t segment, std::byte* out) {
  const Operation& operation = *cursor.operation;
  const Schedule& schedule = *operation.schedule;
  const Step& step = *cursor.step;
  if (step.folds) {
    if (step.target.bytes == 0) return;
    terms_.clear();
    for (const Value& value : schedule.operands_of(step))
      terms_.push_back({fetch(operation, value, segment), value.encoding, value.joins});
    timed([&] { fold_terms(cursor, segment, out); });
    return scratch_.clear();
  }
  for (const Value& value : schedule.operands_of(step)) {
    const std::size_t bytes = schedule.stored_bytes(value.encoding, schedule.segment_of(value.region.bytes, segment));
    if (const std::byte* data = locate(operation, value, segment))
      timed([&] { copy_bytes(out, data, bytes); });
    else
      operation.buffers[value.region].read(out, offset_of(schedule, value.region, segment), bytes);
    out += bytes;
  }
}

[[gnu::hot]] void Runner::write_output(const Cursor& cursor, std::uint32_t segment, const std::byte* data,
                                       std::size_t bytes) {
  const Operation& operation = *cursor.operation;
  const View view = operation.buffers[cursor.step->target];
  const std::uint64_t offset = offset_of(*operation.schedule, cursor.step->target, segment);
  if (operation.streams_output_ && view.layout == nullptr && !cursor.step->feeds_peer)
    copy_past_caches(view.address + offset, data, bytes, cursor.cold ? Source::cold : Source::warm);
  else
    view.write(data, offset, bytes);
}

[[gnu::hot]] void Runner::compute(Cursor& cursor) {
  const Operation& operation = *cursor.operation;
  const Schedule& schedule = *operation.schedule;
  const Step& step = *cursor.step;
  const std::uint32_t segment = cursor.at.done;
  if (count_ready(cursor) == segment) return;
  const std::size_t bytes = schedule.stored_segment(step, segment);
  if (step.target.storage == Storage::result) {
    if (segment - cursor.at.freed == cursor.window) return;
    Cursor::Held& held = cursor.held(segment);
    held.buffer = pool_.take(bytes);
    held.data = held.buffer.get();
    held.timed = false;
    held.readers_left = step.readers;
    produce(cursor, segment, held.buffer.get());
    if (step.readers == 0) free_segment(cursor);
  } else if (const View view = operation.buffers[step.target];
             view.layout == nullptr && (step.folds || !operation.streams_output_)) {
    produce(cursor, segment, view.address + offset_of(schedule, step.target, segment));
  } else if (step.folds) {
    const BufferPool::Buffer sum = pool_.take(bytes);
    produce(cursor, segment, sum.get());
    view.write(sum.get(), offset_of(schedule, step.target, segment), bytes);
  } else {
    const std::byte* data = fetch(operation, schedule.operands_of(step).front(), segment);
    timed([&] { write_output(cursor, segment, data, bytes); });
    scratch_.clear();
  }
  took_long_ = bytes >= kLongStepBytes;
  finish_segment(cursor);
}

[[gnu::hot]] bool Runner::send(Cursor& cursor) {
  Operation& operation = *cursor.operation;
  const Step& step = *cursor.step;
  const std::span<Outlet> outlets = outlets_of(cursor);
  const std::uint32_t ready = count_ready(cursor);
  // The earliest segment that a peer has room for goes to all who need it next.
  std::uint32_t segment = ready;
  for (const Outlet& outlet : outlets)
    if (outlet.sent < outlet.credit) segment = std::min(segment, outlet.sent);
  if (segment == ready) return true;
  const auto takes = [&](const Outlet& outlet) { return outlet.sent == segment && outlet.credit > segment; };
  std::span<const Destination> readers = destinations_of(cursor);
  if (outlets.size() > 1) {
    group_.clear();
    for (std::size_t i = 0; i < outlets.size(); ++i) {
      if (takes(outlets[i]))
        group_.push_back(readers[i]);
      else if (outlets[i].sent == segment && !cursor.at.splits)
        return true;
    }
    readers = group_;
  }

  const std::size_t bytes = message_bytes(cursor, segment);
  std::byte* memory = cursor.transport->claim(bytes, readers.size(), all_started(cursor));
  if (memory == nullptr) return false;
  const std::byte* source = locate_unchanged(cursor, segment);
  if (source != nullptr)
    timed([&] { cursor.cold ? cursor.transport->fill_cold(source) : cursor.transport->fill(source); });
  else
    produce(cursor, segment, memory);
  const Members& members = operation.context->members();
  Note note = note_of(cursor, Note::Kind::data, members.processes[members.me]);
  note.extra = static_cast<std::uint32_t>(bytes);
  operation.pending_ += cursor.transport->post(note, readers, {&cursor, segment});

  count_sent(cursor, segment, bytes);
  ++cursor.at.started;
  cursor.at.splits = false;
  took_long_ = bytes >= kLongStepBytes;
  std::uint32_t everyone_has = step.segments;
  for (Outlet& outlet : outlets) {
    if (takes(outlet)) ++outlet.sent;
    everyone_has = std::min(everyone_has, outlet.sent);
  }
  if (everyone_has > cursor.at.done) finish_segment(cursor);
  return true;
}

const std::byte* Runner::locate_unchanged(const Cursor& cursor, std::uint32_t segment) {
  const Step& step = *cursor.step;
  if (step.folds || step.operands.count != 1) return nullptr;
  return locate(*cursor.operation, cursor.operation->schedule->operands_of(step).front(), segment);
}

void Runner::send_direct(Cursor& cursor) {
  while (cursor.at.done < cursor.at.started && cursor.held(cursor.at.done).complete) {
    cursor.held(cursor.at.done).buffer.reset();
    finish_segment(cursor);
  }
  Outlet& outlet = outlets_of(cursor).front();
  const std::uint32_t segment = cursor.at.started;
  if (segment >= std::min({count_ready(cursor), outlet.credit, cursor.at.done + cursor.window})) return;

  const std::size_t bytes = message_bytes(cursor, segment);
  Cursor::Held& held = cursor.held(segment);
  held.complete = false;
  held.data = locate_unchanged(cursor, segment);
  timed_.clear();
  if (held.data == nullptr) {
    held.buffer = pool_.take(bytes);
    held.data = held.buffer.get();
    produce(cursor, segment, held.buffer.get());
  }
  network_->send(destinations_of(cursor).front().process, outlet.channel, {held.data, bytes}, {&cursor, segment});
  count_sent(cursor, segment, bytes);
  outlet.sent = ++cursor.at.started;
}

/// The next segment is in its place in the ring.
[[gnu::hot]] void Runner::take_delivery(Cursor& cursor) {
  const Operation& operation = *cursor.operation;
  const Step& step = *cursor.step;
  const std::uint32_t segment = cursor.at.done;
  Cursor::Held& held = cursor.held(segment);
  held.readers_left = step.readers;
  if (step.target.storage == Storage::output && held.data != nullptr) {
    const std::size_t bytes = operation.schedule->stored_segment(step, segment);
    if (held.timed) [[unlikely]]
      timed_.push_back(&held);
    timed([&] { write_output(cursor, segment, held.data, bytes); });
    took_long_ = bytes >= kLongStepBytes;
  }
  if (step.readers == 0) free_segment(cursor);
  finish_segment(cursor);
}

void Runner::receive(Cursor& cursor) {
  if (cursor.at.done < std::min(cursor.at.started, count_ready(cursor))) take_delivery(cursor);
}

void Runner::receive_direct(Cursor& cursor) {
  while (cursor.at.done < cursor.at.started && cursor.held(cursor.at.done).complete) take_delivery(cursor);
  if (cursor.is_finished()) return network_->close_channel(std::exchange(cursor.at.channel, 0));
  const std::uint32_t limit = std::min(count_ready(cursor), cursor.at.freed + cursor.window);
  if (limit > 0 && cursor.at.channel == 0) cursor.at.channel = network_->open_channel();
  if (cursor.at.channel == 0) return;

  const Operation& operation = *cursor.operation;
  const Step& step = *cursor.step;
  for (std::uint32_t& segment = cursor.at.started; segment < limit; ++segment) {
    const std::size_t bytes = operation.schedule->stored_segment(step, segment);
    Cursor::Held& held = cursor.held(segment);
    held.complete = held.timed = false;
    const bool in_place = step.target.storage == Storage::output && operation.buffers[step.target].layout == nullptr;
    if (!in_place) held.buffer = pool_.take(bytes);
    held.data = held.buffer.get();
    std::byte* memory =
        in_place ? operation.buffers[step.target].address + offset_of(*operation.schedule, step.target, segment)
                 : held.buffer.get();
    network_->receive(destinations_of(cursor).front().process, cursor.at.channel, {memory, bytes}, {&cursor, segment});
  }
  grant(cursor, false);
}

[[gnu::hot]] void Runner::grant(Cursor& cursor, bool always) {
  const std::uint32_t segments = cursor.step->segments;
  const std::uint32_t limit = cursor.direct ? cursor.at.started : std::min(segments, cursor.at.freed + cursor.window);
  // Credits go out half a window at a time, or when the sender would otherwise have none.
  const bool due = limit > cursor.at.granted && (limit - cursor.at.granted >= cursor.window / 2 || limit == segments ||
                                                 cursor.at.granted <= cursor.at.done);
  if (!due && !always) return;
  cursor.at.granted = std::max(cursor.at.granted, limit);
  Note note = note_of(cursor, Note::Kind::credit, limit);
  note.extra = cursor.at.channel;
  cursor.transport->post(note, destinations_of(cursor), {});
}

void Runner::let_go(Cursor& cursor, Cursor::Held& held) {
  if (held.lease != 0) cursor.transport->release(std::exchange(held.lease, 0), held.read_nanoseconds);
  held.buffer.reset();
}

[[gnu::hot]] void Runner::free_segment(Cursor& cursor) {
  let_go(cursor, cursor.held(cursor.at.freed++));
  if (cursor.step->action == Step::Action::receive && !cursor.direct)
    grant(cursor, false);
  else
    wake(cursor);
}

[[gnu::hot]] void Runner::finish_segment(Cursor& cursor) {
  Operation& operation = *cursor.operation;
  const Schedule& schedule = *operation.schedule;
  const std::uint32_t segment = cursor.at.done++;
  if (cursor.is_finished()) --operation.pending_;
  for (const StepIndex later : schedule.successors_of(*cursor.step)) wake(operation.cursors_[later]);
  for (const Value& value : schedule.operands_of(*cursor.step)) {
    if (value.region.storage != Storage::result) continue;
    Cursor& source = operation.cursors_[value.producer];
    if (--source.held(segment).readers_left == 0) free_segment(source);
  }
}

}  // namespace tutti
