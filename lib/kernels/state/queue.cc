#include "tensord/lib/kernels/state/queue.h"

#include <algorithm>
#include <utility>

#include "tensord/platform/exception_status.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

DoneWith<std::vector<Tuple>> IgnoringTuples(Done done) {
  return [done = std::move(done)](const absl::StatusOr<std::vector<Tuple>>& result) mutable {
    done(result.status());
  };
}

// The order of a priority queue's heap.
bool LeavesLater(const Tuple& a, const Tuple& b) {
  return a[0].scalar<int64_t>() > b[0].scalar<int64_t>();
}

Philox ShuffleStream(const QueueSpec& spec) {
  if (spec.seed == 0 && spec.seed2 == 0) return {RandomId(), RandomId()};
  return {static_cast<uint64_t>(spec.seed), absl::MakeUint128(spec.seed2, 0)};
}

}  // namespace

void QueueCall::Finish() {
  if (!outcome.ok()) return done(outcome);
  done(std::move(tuples));
}

Queue::Queue(std::string name, QueueSpec spec)
    : name_(std::move(name)), spec_(std::move(spec)), random_(ShuffleStream(spec_)) {}

Queue::~Queue() {
  writers_.merge(readers_);
  for (auto& [id, call] : writers_) call.outcome = Aborted("Queue '", name_, "' was deleted.");
  FinishOnPools(writers_);
}

int64_t Queue::size() const {
  MutexLock lock(mu_);
  return static_cast<int64_t>(tuples_.size());
}

bool Queue::closed() const {
  MutexLock lock(mu_);
  return closed_;
}

void Queue::Enqueue(const StepContext& step, std::vector<Tuple> tuples, Done done) {
  if (tuples.empty()) return done(absl::OkStatus());
  std::reverse(tuples.begin(), tuples.end());
  Call call = {WaitingCall(step), Call::Kind::kEnqueue, IgnoringTuples(std::move(done)),
               std::move(tuples)};
  call.step = step.id;
  call.num_brought = static_cast<int64_t>(call.tuples.size());
  if (call.num_brought > 1) {
    MutexLock lock(mu_);
    if (inherited_.step == call.step && inherited_.num_brought == call.num_brought) {
      call.tuples.resize(call.num_brought - std::exchange(inherited_, {}).num_entered);
    }
  }
  Submit(writers_, std::move(call));
}

void Queue::Dequeue(const StepContext& step, int64_t count, ShortBatch short_batch,
                    DoneWith<std::vector<Tuple>> done) {
  if (count == 0) return done(std::vector<Tuple>());
  Call call = {WaitingCall(step), Call::Kind::kDequeue, std::move(done)};
  call.wanted = count;
  call.accepts_short_batch = short_batch == ShortBatch::kAccept;
  Submit(readers_, std::move(call));
}

void Queue::Return(std::vector<Tuple> tuples) {
  ChangeAndServe([&](Calls& /*ended*/) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    // The next dequeue may have begun to gather what came later.
    if (!readers_.empty()) PutBack(readers_.begin()->second.tuples);
    PutBack(tuples);
  });
}

void Queue::Close(const StepContext& step, Done done) {
  Submit(writers_, {WaitingCall(step), Call::Kind::kClose, IgnoringTuples(std::move(done))});
}

void Queue::CloseAndCancelEnqueues() {
  ChangeAndServe([&](Calls& ended) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    closed_ = true;
    ended.swap(writers_);
    for (auto& [id, call] : ended) call.outcome = Cancelled("Enqueue operation was cancelled");
  });
}

ResourceState Queue::Capture() const {
  ResourceState state;
  for (const int64_t number : {static_cast<int64_t>(spec_.kind), spec_.capacity,
                               spec_.min_after_dequeue, spec_.seed, spec_.seed2}) {
    state.AddInt(number);
  }
  state.AddInt(static_cast<int64_t>(spec_.dtypes.size()));
  for (const DataType dtype : spec_.dtypes) state.AddType(dtype);
  state.AddInt(static_cast<int64_t>(spec_.shapes.size()));
  for (const PartialShape& shape : spec_.shapes) state.AddShape(shape);

  MutexLock lock(mu_);
  BegunEnqueue begun = inherited_;
  if (!writers_.empty()) {
    const Call& first = writers_.begin()->second;
    const int64_t num_entered = first.num_brought - static_cast<int64_t>(first.tuples.size());
    if (num_entered > 0) begun = {first.step, first.num_brought, num_entered};
  }
  for (const int64_t number : {static_cast<int64_t>(closed_), num_draws_, begun.step,
                               begun.num_brought, begun.num_entered}) {
    state.AddInt(number);
  }
  const auto add = [&](const auto& tuples) {
    for (const Tuple& tuple : tuples)
      state.values.insert(state.values.end(), tuple.begin(), tuple.end());
  };
  for (const auto& [id, call] : readers_) add(call.tuples);
  add(tuples_);
  return state;
}

absl::StatusOr<std::shared_ptr<Queue>> Queue::Load(StateReader& state) {
  QueueSpec spec;
  ASSIGN_OR_RETURN(const int64_t kind, state.Int());
  spec.kind = static_cast<QueueSpec::Kind>(kind);
  for (int64_t* number : {&spec.capacity, &spec.min_after_dequeue, &spec.seed, &spec.seed2}) {
    ASSIGN_OR_RETURN(*number, state.Int());
  }
  ASSIGN_OR_RETURN(const int64_t num_dtypes, state.Int());
  for (int64_t i = 0; i < num_dtypes; ++i) {
    ASSIGN_OR_RETURN(spec.dtypes.emplace_back(), state.Type());
  }
  ASSIGN_OR_RETURN(const int64_t num_shapes, state.Int());
  for (int64_t i = 0; i < num_shapes; ++i) {
    ASSIGN_OR_RETURN(spec.shapes.emplace_back(), state.ShapeValue());
  }
  RETURN_IF_ERROR(spec.Validate());

  auto queue = std::make_shared<Queue>(state.name(), spec);
  MutexLock lock(queue->mu_);
  ASSIGN_OR_RETURN(queue->closed_, state.Int());
  BegunEnqueue& begun = queue->inherited_;
  for (int64_t* number :
       {&queue->num_draws_, &begun.step, &begun.num_brought, &begun.num_entered}) {
    ASSIGN_OR_RETURN(*number, state.Int());
  }
  queue->random_ =
      PhiloxWords(ShuffleStream(spec).Skipped(queue->num_draws_ / Philox::kBlockWords));
  for (int i = 0; i < queue->num_draws_ % Philox::kBlockWords; ++i) queue->random_.Next();
  while (num_dtypes > 0 && !state.empty()) {
    Tuple& tuple = queue->tuples_.emplace_back();
    for (int64_t i = 0; i < num_dtypes; ++i) {
      ASSIGN_OR_RETURN(tuple.emplace_back(), state.Next());
    }
    RETURN_IF_ERROR(spec.CheckTuple(tuple));
  }
  return queue;
}

void Queue::Serve(Calls& ended) {
  const auto serve = [&](Calls& line) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mu_) {
    while (!line.empty() && Advance(line.begin()->second)) ended.insert(line.extract(line.begin()));
  };
  size_t size_before_readers = 0;
  do {
    serve(writers_);
    size_before_readers = tuples_.size();
    serve(readers_);
  } while (tuples_.size() < size_before_readers && !writers_.empty());
}

bool Queue::Advance(Call& call) {
  const bool reads = call.kind == Call::Kind::kDequeue;
  if (call.cancellation.cancelled()) {
    if (reads) PutBack(call.tuples);
    call.outcome = Cancelled(reads ? "Dequeue" : "Enqueue", " operation was cancelled");
    return true;
  }
  if (call.kind != Call::Kind::kClose) {
    // This may be another step's thread, which the call's lack of memory must not fail.
    const absl::StatusOr<bool> has_ended =
        CatchExceptions([&]() ABSL_NO_THREAD_SAFETY_ANALYSIS -> absl::StatusOr<bool> {
          return reads ? AdvanceDequeue(call) : AdvanceEnqueue(call);
        });
    if (has_ended.ok()) return *has_ended;
    if (reads) PutBack(call.tuples);
    call.outcome = has_ended.status();
    return true;
  }
  if (closed_) call.outcome = Cancelled("Queue '", name_, "' is already closed.");
  closed_ = true;
  return true;
}

bool Queue::AdvanceEnqueue(Call& call) {
  if (closed_) {
    call.outcome = Cancelled(spec_.KindName(), " '", name_, "' is closed.");
    return true;
  }
  while (!call.tuples.empty() && tuples_.size() < spec_.capacity) {
    AddOne(std::move(call.tuples.back()));
    call.tuples.pop_back();
  }
  return call.tuples.empty();
}

bool Queue::AdvanceDequeue(Call& call) {
  if (closed_ && call.tuples.size() + tuples_.size() < call.wanted) {
    PutBack(call.tuples);
    if (tuples_.empty() || !call.accepts_short_batch) {
      call.outcome = OutOfRange(spec_.KindName(), " '", name_,
                                "' is closed and has insufficient elements (requested ",
                                call.wanted, ", current size ", tuples_.size(), ")");
      return true;
    }
    call.wanted = static_cast<int64_t>(tuples_.size());
  }
  // A batch that was gathered bit by bit would not be sorted.
  if (spec_.kind == QueueSpec::Kind::kPriority && tuples_.size() < call.wanted) return false;
  const int64_t reserved = closed_ ? 0 : spec_.min_after_dequeue;
  while (call.tuples.size() < call.wanted && tuples_.size() > reserved) {
    Tuple& place = call.tuples.emplace_back();  // First, since it alone can fail.
    place = TakeOne();
  }
  return call.tuples.size() == call.wanted;
}

void Queue::AddOne(Tuple&& tuple) {
  tuples_.push_back(std::move(tuple));
  if (spec_.kind == QueueSpec::Kind::kPriority) {
    std::push_heap(tuples_.begin(), tuples_.end(), LeavesLater);
  }
}

Tuple Queue::TakeOne() {
  if (spec_.kind == QueueSpec::Kind::kRandomShuffle) {
    ++num_draws_;
    std::swap(tuples_[random_.Next() % tuples_.size()], tuples_.back());
  } else if (spec_.kind == QueueSpec::Kind::kPriority) {
    std::pop_heap(tuples_.begin(), tuples_.end(), LeavesLater);
  } else {
    Tuple first = std::move(tuples_.front());
    tuples_.pop_front();
    return first;
  }
  Tuple last = std::move(tuples_.back());
  tuples_.pop_back();
  return last;
}

// Undoes TakeOne, at the end that it took from.
void Queue::PutBack(std::vector<Tuple>& taken) {
  const bool takes_last =
      spec_.kind == QueueSpec::Kind::kRandomShuffle || spec_.kind == QueueSpec::Kind::kPriority;
  for (; !taken.empty(); taken.pop_back()) {
    takes_last ? AddOne(std::move(taken.back())) : tuples_.push_front(std::move(taken.back()));
  }
}

}  // namespace tensord
