#include "cuda/lane.hpp"

#include <algorithm>
#include <utility>

#include "tutti/error.hpp"

namespace tutti::cuda {
namespace {

unsigned tiles_for(std::uint64_t bytes, std::uint64_t tile_bytes) {
  return static_cast<unsigned>((bytes - 1) / tile_bytes + 1);
}

}  // namespace

bool Moment::is_queued() const { return lane == nullptr || round <= lane->closed_; }

bool Moment::has_passed() const {
  if (lane == nullptr || round <= lane->passed_) return true;
  if (!is_queued() || !lane->device_->has_passed(lane->event_of(round))) return false;
  lane->passed_ = round;
  return true;
}

bool keep_latest(std::vector<Moment>& moments, Moment moment) {
  if (moment.lane == nullptr) return false;
  for (Moment& known : moments)
    if (known.lane == moment.lane)
      return std::exchange(known.round, std::max(known.round, moment.round)) < moment.round;
  moments.push_back(moment);
  return true;
}

Lane::Lane(const std::shared_ptr<Device>& device, Ordering ordering) : Lane(device, nullptr) {
  own_stream_ = device_->make_stream(ordering);
  stream_ = own_stream_.get();
}

Lane::Lane(std::shared_ptr<Device> device, Stream stream) : device_(std::move(device)), stream_(stream) {
  for (auto& event : events_) event = device_->make_event();
}

void Lane::drain() noexcept {
  try {
    if (!device_->was_reset()) synchronize();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
    // A device that has failed runs nothing more, which is all that the wait is for.
  }
}

void Lane::wait(Moment moment) {
  if (moment.lane != this && keep_latest(awaited_, moment)) device_->wait(stream_, moment.lane->event_of(moment.round));
}

void Lane::copy(const CopyJob& job) {
  if (job.bytes == 0) return;
  if (copy_jobs_ == CopyBatch::kJobs) launch_copies();
  copies_.jobs[copy_jobs_++] = job;
  has_work_ = true;
}

void Lane::transfer(const CopyJob& job) {
  if (job.bytes == 0) return;
  device_->transfer(job, stream_);
  has_work_ = true;
}

void Lane::fold(Type type, Op op, std::span<const Term> terms, std::byte* out, Encoding encoding, std::uint64_t bytes) {
  if (bytes == 0) return;
  if (terms.size() == 1 && stored_as(type, terms[0].encoding) == stored_as(type, encoding))
    return copy({out, terms[0].data, encoded_bytes(type, encoding, bytes)});
  add_fold(type, terms, out, encoding, bytes).op = op;
}

void Lane::divide(Type type, std::span<std::byte> data, int divisor) {
  const Term term = {data.data(), Encoding::exact, 0};
  if (!data.empty()) add_fold(type, {&term, 1}, data.data(), Encoding::exact, data.size()).divisor = divisor;
}

FoldJob& Lane::add_fold(Type type, std::span<const Term> terms, std::byte* out, Encoding encoding,
                        std::uint64_t bytes) {
  const Chunking chunking = chunking_of(type);
  if (fold_jobs_ == FoldBatch::kJobs || fold_terms_ + terms.size() > FoldBatch::kTerms ||
      chunking_of(folds_.jobs[0].type).kernel != chunking.kernel)
    launch_folds();
  const std::uint64_t tile_bytes = std::uint64_t{kThreads} * kPieces * chunking.piece_values * chunking.value_bytes;
  const auto run = [&](const std::byte* data, Encoding as, std::uint8_t joins) {
    const auto size = [&](std::uint64_t exact) { return static_cast<std::uint16_t>(encoded_bytes(type, as, exact)); };
    return Run{const_cast<std::byte*>(data), size(tile_bytes), size((bytes - 1) % tile_bytes + 1), stored_as(type, as),
               joins};
  };
  FoldJob& job = folds_.jobs[fold_jobs_++] = {.out = run(out, encoding, 0),
                                              .tiles = tiles_for(bytes, tile_bytes),
                                              .type = type,
                                              .first_term = static_cast<std::uint8_t>(fold_terms_),
                                              .terms = static_cast<std::uint8_t>(terms.size())};
  for (const Term& term : terms) folds_.terms[fold_terms_++] = run(term.data, term.encoding, term.joins);
  has_work_ = true;
  return job;
}

void Lane::launch_copies() {
  unsigned blocks = 0;
  for (const CopyJob& job : std::span(copies_.jobs, copy_jobs_))
    blocks = std::max(blocks, tiles_for(job.bytes, CopyBatch::kTileBytes));
  if (blocks > 0) device_->launch(Kernel::copy, blocks, std::exchange(copy_jobs_, 0), &copies_, stream_);
}

void Lane::launch_folds() {
  unsigned blocks = 0;
  for (const FoldJob& job : std::span(folds_.jobs, fold_jobs_)) blocks = std::max(blocks, job.tiles);
  fold_terms_ = 0;
  if (blocks > 0)
    device_->launch(chunking_of(folds_.jobs[0].type).kernel, blocks, std::exchange(fold_jobs_, 0), &folds_, stream_);
}

Moment Lane::now() {
  has_work_ = true;
  return {this, closed_ + 1};
}

bool Lane::close() {
  if (!std::exchange(has_work_, false)) return false;
  launch_folds();
  launch_copies();
  ++closed_;
  if (is_watched) device_->record(event_of(closed_), stream_);
  return true;
}

void Lane::catch_up() {
  has_work_ = true;
  close();
}

Moment Lane::mark() {
  catch_up();
  if (!is_watched) device_->record(event_of(closed_), stream_);
  return latest();
}

}  // namespace tutti::cuda
