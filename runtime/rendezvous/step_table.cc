#include "tensord/runtime/rendezvous/step_table.h"

#include <atomic>
#include <cstdint>
#include <utility>

#include "tensord/platform/batch.h"
#include "tensord/platform/task_limits.h"
#include "tensord/runtime/core/status_truncation.h"

namespace tensord {
namespace {

// The master gets the whole error from this task, so each of many readers needs only its start.
absl::Status ForOtherTasks(const absl::Status& failure) { return AsDerived(Truncated(failure)); }

// The waits of other tasks, in all tables. Nothing else bounds them, since a peer may ask for steps
// that never start and for tensors that are never made.
std::atomic<int64_t> remote_waits = 0;

bool AdmitRemoteWait() {
  if (remote_waits.fetch_add(1, std::memory_order_relaxed) < task_limits.max_pending_transfers) {
    return true;
  }
  remote_waits.fetch_sub(1, std::memory_order_relaxed);
  return false;
}

void EndWait(StepTable::Reader reader) {
  if (reader != nullptr) remote_waits.fetch_sub(1, std::memory_order_relaxed);
}

}  // namespace

std::shared_ptr<StepTable> StepTable::Create() {
  auto table = std::make_shared<StepTable>();
  table->on_cancel_ =
      table->cancellation_.OnCancel([weak = std::weak_ptr(table)](const absl::Status& why) {
        if (const auto alive = weak.lock()) alive->FailAll(why);
      });
  return table;
}

absl::Status StepTable::Send(const TensorKey& key, Tensor value) {
  Party waiting;
  {
    MutexLock lock(mu_);
    if (cancellation_.cancelled()) return cancellation_.status();
    const auto [queue, is_new] = queues_.try_emplace(key);
    if (is_new || !queue->second.front().done) {
      queue->second.push_back({std::move(value), nullptr, nullptr});
      return absl::OkStatus();
    }
    waiting = PopFront(queue);
  }
  waiting.done(std::move(value));
  return absl::OkStatus();
}

std::optional<absl::StatusOr<Tensor>> StepTable::TakeOrWait(const TensorKey& key, Reader reader,
                                                            DoneWith<Tensor>& done) {
  MutexLock lock(mu_);
  if (cancellation_.cancelled()) {
    return reader == nullptr ? cancellation_.status() : ForOtherTasks(cancellation_.status());
  }
  const auto [queue, is_new] = queues_.try_emplace(key);
  if (!is_new && !queue->second.front().done) return PopFront(queue).value;
  if (reader != nullptr && !AdmitRemoteWait()) {
    if (is_new) queues_.erase(queue);
    return ResourceExhausted("Other tasks are waiting for ", task_limits.max_pending_transfers,
                             " tensors of the sender, which is all that its "
                             "--max_pending_transfers allows");
  }
  queue->second.push_back({Tensor(), reader, std::move(done)});
  return std::nullopt;
}

void StepTable::Recv(const TensorKey& key, DoneWith<Tensor> done) {
  if (auto outcome = TakeOrWait(key, nullptr, done)) done(*std::move(outcome));
}

std::optional<Tensor> StepTable::Take(const TensorKey& key) {
  MutexLock lock(mu_);
  const auto queue = queues_.find(key);
  if (queue == queues_.end() || queue->second.front().done) return std::nullopt;
  return PopFront(queue).value;
}

std::vector<DoneWith<Tensor>> StepTable::Withdraw(Reader reader,
                                                  const std::optional<TensorKey>& key) {
  std::vector<DoneWith<Tensor>> withdrawn;
  const auto withdraw_from = [&](Queue& queue) {
    for (auto party = queue.begin(); party != queue.end();) {
      if (party->reader != reader) {
        ++party;
        continue;
      }
      EndWait(reader);
      withdrawn.push_back(std::move(party->done));
      party = queue.erase(party);
    }
    return queue.empty();
  };
  MutexLock lock(mu_);
  if (!key) {
    absl::erase_if(queues_, [&](auto& entry) { return withdraw_from(entry.second); });
  } else if (const auto queue = queues_.find(*key); queue != queues_.end()) {
    if (withdraw_from(queue->second)) queues_.erase(queue);
  }
  return withdrawn;
}

std::vector<std::pair<TensorKey, Tensor>> StepTable::Tensors() const {
  std::vector<std::pair<TensorKey, Tensor>> tensors;
  MutexLock lock(mu_);
  for (const auto& [key, queue] : queues_) {
    for (const Party& party : queue) {
      if (!party.done) tensors.emplace_back(key, party.value);
    }
  }
  return tensors;
}

void StepTable::DropTensors() {
  std::vector<Queue> dropped;  // Freed after the lock is released.
  MutexLock lock(mu_);
  absl::erase_if(queues_, [&](auto& entry) {
    if (entry.second.front().done) return false;
    dropped.push_back(std::move(entry.second));
    return true;
  });
}

bool StepTable::empty() const {
  MutexLock lock(mu_);
  return queues_.empty();
}

StepTable::Party StepTable::PopFront(Queues::iterator queue) {
  Party first = std::move(queue->second.front());
  EndWait(first.reader);
  if (queue->second.size() == 1) {
    queues_.erase(queue);
  } else {
    queue->second.erase(queue->second.begin());
  }
  return first;
}

void StepTable::FailAll(const absl::Status& why) {
  Queues queues;
  {
    MutexLock lock(mu_);
    queues.swap(queues_);
  }
  const BatchScope batch;
  const absl::Status derived = ForOtherTasks(why);
  for (auto& [key, queue] : queues) {
    for (Party& party : queue) {
      EndWait(party.reader);
      if (party.done) party.done(party.reader == nullptr ? why : derived);
    }
  }
}

}  // namespace tensord
