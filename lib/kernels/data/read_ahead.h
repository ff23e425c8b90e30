#ifndef TENSORD_LIB_KERNELS_DATA_READ_AHEAD_H_
#define TENSORD_LIB_KERNELS_DATA_READ_AHEAD_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <optional>

#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/kernels/data/cursor.h"
#include "tensord/lib/kernels/data/dataset.h"
#include "tensord/lib/kernels/data/worker_threads.h"

namespace tensord {

// An iterator that reads its input in the background into a bounded buffer, and may transform the
// elements on several threads. Errors keep their place among the elements. It starts at the first
// Next, and holds no thread while the buffer is full. The destructor cancels its work and waits.
class ReadAhead final : public Iterator, private WorkerThreads::Producer {
 public:
  // More threads would only cost stacks.
  static constexpr int64_t kMaxParallelism = 256;

  // Changes an element in place. False ends the sequence there. Called by many threads at once.
  using Transform = std::function<absl::StatusOr<bool>(IteratorContext&, Element&)>;

  // Handing an element to another thread costs more than a small transform does.
  enum class Threads {
    kAlways,
    kUnlessQuick,  // Next does the work itself while elements take only microseconds.
    kOnceSlow,     // The same, but it assumes that they do until it has timed some.
  };

  struct Options {
    // How many transforms may run at once, or kAutotune.
    int64_t parallelism = 1;
    // How many elements may be finished or under way, or kAutotune, which goes by their size.
    int64_t capacity = kAutotune;
    // The least that kAutotune may stand for.
    int64_t min_capacity = 0;
    // If false, a finished element may be returned before earlier ones that are not.
    bool deterministic = true;
    Threads threads = Threads::kAlways;
    // Threads and a lock to share with other iterators. If null, it gets its own.
    std::shared_ptr<WorkerThreads> shared_workers = nullptr;
  };

  // `transform` may be null.
  ReadAhead(IteratorContext& context, DatasetPtr source, Options options,
            Transform transform = nullptr);
  // The same for an open cursor, which it never opens again.
  ReadAhead(IteratorContext& context, Cursor input, Options options, Transform transform = nullptr);
  ~ReadAhead() override;

  absl::StatusOr<bool> Next(IteratorContext& context, Element& element) override;
  bool IsReady() override;
  void Checkpoint(IteratorContext& context, IteratorState& state) override;

  // Starts before the first Next.
  void Start(const IteratorContext& context);
  // Whether Next would return at once: with an element, an error or the end.
  // Hold the workers' lock.
  bool HasOutcome() const;

 private:
  struct Slot {
    bool is_done = false;
    absl::StatusOr<bool> outcome;
    Element element;
    size_t bytes = 0;
  };
  using Slots = std::list<Slot>;

  // All of these need the workers' lock.
  void Work() override ABSL_EXCLUSIVE_LOCKS_REQUIRED(workers_->mu());
  // Appends the next element. Nobody else is reading the input.
  void Produce(IteratorContext& context) ABSL_EXCLUSIVE_LOCKS_REQUIRED(workers_->mu());
  void StartWorkers() ABSL_EXCLUSIVE_LOCKS_REQUIRED(workers_->mu());
  // Whether the buffer can take another element. An autotuned limit is divided by `divisor`.
  bool HasRoom(int64_t divisor) const;
  bool ShouldWork() const;
  // The slot that Next would take now, or the end of `slots_`.
  Slots::const_iterator FindOutcome() const;
  absl::StatusOr<bool> Take(Slots::const_iterator slot, Element& element);
  // Returns once no other thread is at work.
  absl::Status Pause(const Cancellation& cancellation)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(workers_->mu());

  const Options options_;
  const Transform transform_;
  const std::shared_ptr<WorkerThreads> workers_;
  Cursor input_;  // Belongs to whoever has set `is_reading_`.

  // The rest is guarded by the workers' lock.
  IteratorContext background_;
  Slots slots_;
  size_t num_bytes_ = 0;
  int64_t num_workers_ = 0;  // Submitted or running.
  bool is_reading_ = false;
  bool is_paused_ = true;
  bool input_ended_ = false;
  int64_t typical_nanos_;
};

// An op's attr "deterministic" or "sloppy", which may leave the choice to the pipeline.
class Determinism {
 public:
  explicit Determinism(const Attrs& attrs);

  bool In(const Pipeline& pipeline) const {
    return chosen_.value_or(pipeline.settings().deterministic);
  }

 private:
  std::optional<bool> chosen_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_READ_AHEAD_H_
