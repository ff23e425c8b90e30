#include "tensord/runtime/master/graph_cache.h"

#include <atomic>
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
    if (const auto found = graphs_.find(key); found != graphs_.end()) {
      graphs_.splice(graphs_.end(), graphs_, found);
      cached = found->second;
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
  Graphs::node_type evicted;  // Destroyed with no lock held, since that calls the workers.
  {
    MutexLock lock(mu_);
    waiters = std::move(building_.extract(key).mapped());
    if (graph.ok()) graphs_.emplace(key, *graph);
    if (graphs_.size() > capacity_) evicted = graphs_.extract(graphs_.begin());
  }
  for (const auto& waiter : waiters) waiter->End(graph);
}

void GraphCache::Clear() {
  Graphs dropped;
  MutexLock lock(mu_);
  dropped.swap(graphs_);
}

}  // namespace tensord
