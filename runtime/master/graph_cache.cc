#include "tensord/runtime/master/graph_cache.h"

#include <atomic>
#include <iterator>
#include <utility>

namespace tensord {

// Ends with the graph or with the caller's cancellation, whichever comes first.
class GraphCache::Waiter {
 public:
  explicit Waiter(Found done) : done_(std::move(done)) {}

  void End(const absl::StatusOr<std::shared_ptr<const ClientGraph>>& outcome) {
    if (!ended_.exchange(true)) std::exchange(done_, nullptr)(outcome);
  }

  Cancellation::Subscription on_cancel;

 private:
  std::atomic<bool> ended_ = false;  // Gives `done_` to one thread.
  Found done_;
};

void GraphCache::FindOrBuild(std::string key, const Cancellation& cancellation,
                             absl::FunctionRef<void(Found)> build, Found done) {
  std::shared_ptr<const ClientGraph> cached;
  std::shared_ptr<Waiter> waiter;
  bool is_first = false;
  {
    MutexLock lock(mu_);
    if (const auto found = index_.find(key); found != index_.end()) {
      entries_.splice(entries_.begin(), entries_, found->second);
      cached = found->second->graph;
    } else {
      auto& waiters = building_[key];
      is_first = waiters.empty();
      waiter = waiters.emplace_back(std::make_shared<Waiter>(std::exchange(done, nullptr)));
    }
  }
  if (!waiter) return done(std::move(cached));

  if (is_first) build([this, key = std::move(key)](const auto& graph) { OnBuilt(key, graph); });
  waiter->on_cancel = cancellation.OnCancel([weak = std::weak_ptr(waiter)](absl::Status why) {
    if (const auto waiting = weak.lock()) waiting->End(std::move(why));
  });
}

void GraphCache::OnBuilt(const std::string& key,
                         const absl::StatusOr<std::shared_ptr<const ClientGraph>>& graph) {
  std::vector<std::shared_ptr<Waiter>> waiters;
  Entries evicted;  // Destroyed with no lock held, since that calls the workers.
  {
    MutexLock lock(mu_);
    waiters = std::move(building_.extract(key).mapped());
    if (graph.ok()) {
      entries_.push_front({key, *graph});
      index_.emplace(entries_.front().key, entries_.begin());
    }
    if (entries_.size() > capacity_) {
      index_.erase(entries_.back().key);
      evicted.splice(evicted.end(), entries_, std::prev(entries_.end()));
    }
  }
  for (const auto& waiter : waiters) waiter->End(graph);
}

void GraphCache::Clear() {
  Entries dropped;
  MutexLock lock(mu_);
  index_.clear();
  dropped.swap(entries_);
}

}  // namespace tensord
