// Runs the product's own kernel code, one thread at a time.
#include "cuda/threads.hpp"
#include "machine.hpp"

namespace emulator {
namespace {

using namespace tutti;
using namespace tutti::cuda;

std::uint64_t stored_bytes(const FoldJob& job, Stored stored) {
  if (stored == Stored::plain)
    return job.values *
           (job.type == Type::float16 || job.type == Type::bfloat16 ? 4 : chunking_of(job.type).value_bytes);
  const std::uint64_t codes = job.values * (stored == Stored::float32 ? 4 : stored <= Stored::scaled_fp16 ? 2 : 1);
  return codes + (stored >= Stored::scaled_fp16 ? (job.values + kBlockValues - 1) / kBlockValues * kScaleBytes : 0);
}

/// The threads of a scaled block meet in a shuffle. Here each runs the next from inside its own, so that the last has
/// the peaks of all, and none writes before all have read.
template <class Real>
Peaks fold_from(const FoldBatch& batch, Position position, Peaks peaks) {
  RealFold<Real>::thread(batch, position, [&](Peaks own) {
    peaks.raise(own);
    const Position next = {position.job, position.block, position.thread + 1};
    return next.thread % RealFold<Real>::kBlockThreads == 0 ? peaks : peaks = fold_from<Real>(batch, next, peaks);
  });
  return peaks;
}

template <class Real>
void fold_reals(const FoldBatch& batch, Position position) {
  if (batch.jobs[position.job].stored < Stored::scaled_fp16 || position.thread % RealFold<Real>::kBlockThreads == 0)
    fold_from<Real>(batch, position, {});
}

template <class Batch>
std::function<void()> grid(const Batch& batch, unsigned blocks, unsigned jobs, void (*thread)(const Batch&, Position)) {
  return [=] {
    for (unsigned job = jobs; job-- > 0;)
      for (unsigned block = blocks; block-- > 0;)
        for (unsigned index = 0; index < kThreads; ++index) thread(batch, {job, block, index});
  };
}

}  // namespace

std::function<void()> prepare_kernel(int kernel, unsigned blocks, unsigned jobs, const void* batch,
                                     Operation operation) {
  if (static_cast<Kernel>(kernel) == Kernel::copy) {
    CopyBatch copies = *static_cast<const CopyBatch*>(batch);
    for (unsigned i = 0; i < jobs; ++i, operation.next_job()) {
      CopyJob& job = copies.jobs[i];
      job.from = operation.touch(job.from, job.bytes, false);
      job.to = operation.touch(job.to, job.bytes, true);
    }
    return grid(copies, blocks, jobs, copy_thread);
  }
  FoldBatch folds = *static_cast<const FoldBatch*>(batch);
  for (unsigned i = 0; i < jobs; ++i, operation.next_job()) {
    FoldJob& job = folds.jobs[i];
    for (FoldTerm* term = folds.terms + job.first_term; term < folds.terms + job.first_term + job.terms; ++term)
      term->data = operation.touch(term->data, stored_bytes(job, term->stored), false);
    job.out = operation.touch(job.out, stored_bytes(job, job.stored), true);
  }
  constexpr void (*kFolds[])(const FoldBatch&, Position) = {fold_reals<float>, fold_reals<double>, fold_integers_thread,
                                                            fold_located_thread};
  return grid(folds, blocks, jobs, kFolds[kernel - 1]);
}

}  // namespace emulator
