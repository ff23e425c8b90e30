#include "tensord/lib/kernels/data/read_ahead.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "tensord/lib/framework/attrs.h"
#include "tensord/platform/exception_status.h"
#include "tensord/platform/monotonic_clock.h"

namespace tensord {
namespace {

// An autotuned buffer holds many small elements, so that one wake-up is shared among them.
constexpr int64_t kMaxTunedElements = 256;
constexpr int64_t kMaxTunedBytes = 1 << 20;
// About what it costs to wake a thread.
constexpr int64_t kHandOverNanos = 20'000;

size_t BytesOf(const Element& element) {
  size_t bytes = 0;
  for (const Tensor& component : element) {
    bytes += component.num_bytes();
    if (component.dtype() == DataType::kString) {
      for (const std::string& text : component.span<std::string>()) bytes += text.size();
    } else if (component.dtype() == DataType::kVariant) {
      bytes += kMaxTunedBytes / 8;  // A guess.
    }
  }
  return bytes;
}

ReadAhead::Options Resolve(ReadAhead::Options options, const Pipeline::Settings& settings) {
  if (options.parallelism == kAutotune) options.parallelism = settings.parallelism;
  options.parallelism = std::min(options.parallelism, ReadAhead::kMaxParallelism);
  if (options.capacity == kAutotune && settings.has_side_effects) {
    options.capacity = std::max(options.parallelism, options.min_capacity);
  }
  return options;
}

}  // namespace

ReadAhead::ReadAhead(IteratorContext& context, DatasetPtr source, Options options,
                     Transform transform)
    : ReadAhead(context, Cursor(context, std::move(source)), std::move(options),
                std::move(transform)) {}

ReadAhead::ReadAhead(IteratorContext& context, Cursor input, Options options, Transform transform)
    : options_(Resolve(std::move(options), context.pipeline.settings())),
      transform_(std::move(transform)),
      workers_(options_.shared_workers ? options_.shared_workers
                                       : std::make_shared<WorkerThreads>(context.pipeline.pool(),
                                                                         options_.parallelism)),
      input_(std::move(input)),
      background_{context.pipeline, Cancellation()},
      typical_nanos_(options_.threads == Threads::kOnceSlow ? 0 : 2 * kHandOverNanos) {}

ReadAhead::~ReadAhead() {
  {
    MutexLock lock(workers_->mu());
    is_paused_ = true;
  }
  background_.cancellation.Cancel(Cancelled("Iterator was cancelled"));
  MutexLock lock(workers_->mu());
  Pause(Cancellation()).IgnoreError();  // Nothing cancels it.
}

absl::StatusOr<bool> ReadAhead::Next(IteratorContext& context, Element& element) {
  MutexLock lock(workers_->mu());
  background_.depth = context.depth;
  is_paused_ = false;
  if (slots_.empty() && !input_ended_) {
    StartWorkers();
    // Shared threads might all be blocked in other inputs, so this thread produces the element.
    if (options_.shared_workers) num_workers_ -= workers_->Withdraw(*this);
  }
  RETURN_IF_ERROR(
      workers_->Await(context.cancellation, [this] { return HasOutcome() || num_workers_ == 0; }));
  if (!HasOutcome()) Produce(context);
  if (slots_.empty()) return false;
  absl::StatusOr<bool> outcome = Take(FindOutcome(), element);
  // Waiting until the buffer is half empty lets one wake-up serve many elements.
  if (HasRoom(/*divisor=*/2)) StartWorkers();
  return outcome;
}

bool ReadAhead::IsReady() {
  MutexLock lock(workers_->mu());
  const auto slot = FindOutcome();
  return slot != slots_.end() && slot->outcome.value_or(true);
}

void ReadAhead::Start(const IteratorContext& context) {
  MutexLock lock(workers_->mu());
  background_.depth = context.depth;
  is_paused_ = false;
  StartWorkers();
}

bool ReadAhead::HasOutcome() const {
  return slots_.empty() ? input_ended_ : FindOutcome() != slots_.end();
}

void ReadAhead::Checkpoint(IteratorContext& context, IteratorState& state) {
  {
    MutexLock lock(workers_->mu());
    state.Fail(Pause(context.cancellation));
  }
  if (!state.ok()) return;
  // No other thread is left, until the next call of Next.
  input_.Checkpoint(context, state, /*dataset=*/nullptr);
  state.Fields(input_ended_);
  state.Size(slots_);
  num_bytes_ = 0;
  for (Slot& slot : slots_) {
    absl::Status error = slot.outcome.status();
    bool found = slot.outcome.value_or(false);
    state.Fields(error, found, slot.element);
    if (!state.ok()) return;
    slot.is_done = true;
    slot.outcome = error.ok() ? absl::StatusOr<bool>(found) : error;
    num_bytes_ += slot.bytes = BytesOf(slot.element);
  }
}

void ReadAhead::Work() {
  IteratorContext context = background_;
  while (true) {
    workers_->Await([this] { return !is_reading_ || !ShouldWork(); });
    if (!ShouldWork()) break;
    Produce(context);
  }
  --num_workers_;
  workers_->Notify();
}

void ReadAhead::Produce(IteratorContext& context) {
  const bool is_timed = options_.threads != Threads::kAlways;
  const int64_t start = is_timed ? MonotonicNanos() : 0;
  Slot& slot = slots_.emplace_back();
  const auto run_unlocked = [&](auto step) {
    const MutexUnlock unlock(workers_->mu());
    slot.outcome = CatchExceptions(step);
    if (!slot.outcome.value_or(false)) slot.element.clear();
    slot.bytes = BytesOf(slot.element);
  };
  is_reading_ = true;
  run_unlocked([&] { return input_.Next(context, slot.element); });
  is_reading_ = false;
  if (transform_ && slot.outcome.value_or(false)) {
    workers_->Notify();
    run_unlocked([&] { return transform_(context, slot.element); });
  }
  if (!slot.outcome.value_or(true)) input_ended_ = true;
  slot.is_done = true;
  num_bytes_ += slot.bytes;
  // The cap keeps one slow element, such as the first, from counting for long.
  if (is_timed)
    typical_nanos_ += (std::min(MonotonicNanos() - start, 4 * kHandOverNanos) - typical_nanos_) / 8;
  workers_->Notify();
}

void ReadAhead::StartWorkers() {
  while (ShouldWork() && num_workers_ < options_.parallelism) {
    ++num_workers_;
    workers_->Submit(*this);
  }
}

bool ReadAhead::HasRoom(int64_t divisor) const {
  const auto size = static_cast<int64_t>(slots_.size());
  if (options_.capacity != kAutotune) return size < options_.capacity;
  return size <= options_.parallelism || size < options_.min_capacity ||
         (size * divisor < kMaxTunedElements && num_bytes_ * divisor < kMaxTunedBytes);
}

bool ReadAhead::ShouldWork() const {
  return !is_paused_ && !input_ended_ && typical_nanos_ > kHandOverNanos && HasRoom(/*divisor=*/1);
}

// Even without determinism, the end of the sequence is returned only after all the elements before
// it, and a slot behind the end is never returned ahead of it.
ReadAhead::Slots::const_iterator ReadAhead::FindOutcome() const {
  for (auto slot = slots_.begin(); slot != slots_.end(); ++slot) {
    const bool is_end = slot->is_done && !slot->outcome.value_or(true);
    if (slot->is_done && (!is_end || slot == slots_.begin())) return slot;
    if (is_end || options_.deterministic) break;
  }
  return slots_.end();
}

absl::StatusOr<bool> ReadAhead::Take(Slots::const_iterator slot, Element& element) {
  Slots taken;
  taken.splice(taken.end(), slots_, slot);
  num_bytes_ -= taken.front().bytes;
  element = std::move(taken.front().element);
  return std::move(taken.front().outcome);
}

absl::Status ReadAhead::Pause(const Cancellation& cancellation) {
  is_paused_ = true;
  num_workers_ -= workers_->Withdraw(*this);
  workers_->Notify();
  return workers_->Await(cancellation, [this] { return num_workers_ == 0; });
}

Determinism::Determinism(const Attrs& attrs) {
  if (attrs.Has("sloppy") && attrs.Bool("sloppy")) chosen_ = false;
  const std::string choice = attrs.Has("deterministic") ? attrs.String("deterministic") : "default";
  if (choice == "true" || choice == "false") {
    chosen_ = choice == "true";
  } else if (choice != "default") {
    attrs.Reject(InvalidArgument("Invalid determinism policy: ", choice));
  }
}

}  // namespace tensord
