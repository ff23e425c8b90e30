#include "tensord/runtime/worker/cluster_function_library_runtime.h"

#include <deque>
#include <optional>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "absl/types/span.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/completion.h"
#include "tensord/runtime/core/peer_errors.h"
#include "tensord/runtime/core/request_id.h"
#include "tensord/runtime/rendezvous/offered_edges.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Results = RemoteFunction::Results;

absl::Status BlameIfLost(std::string_view task, const absl::Status& status) {
  const bool is_lost = absl::IsUnavailable(status) || absl::IsAborted(status);
  return is_lost && !IsDerived(status) ? BlamePeer(task, status) : status;
}

// Whether `status` says that `task` could not be reached.
bool IsAboutLossOf(std::string_view task, const absl::Status& status) {
  return absl::IsUnavailable(status) &&
         (absl::StrContains(status.message(), absl::StrCat(task, " was lost")) ||
          absl::StrContains(status.message(), absl::StrCat("Cannot receive from ", task, ":")));
}

// One task's part of a function. Thread-safe.
class RemotePart {
 public:
  RemotePart(RemoteFunctions::Part part, std::string session_handle, std::string_view caller_task,
             std::shared_ptr<WorkerInterface> worker)
      : part_(std::move(part)),
        session_handle_(std::move(session_handle)),
        caller_task_(caller_task),
        offered_edges_(EdgesAlwaysReceivedFrom(caller_task, part_.graph)),
        worker_(std::move(worker)) {}

  ~RemotePart() {
    if (const std::optional<Registration> known = registration()) Deregister(known->handle);
  }

  size_t num_feeds() const { return part_.feed_keys.size(); }

  // Calls that race each register the graph, so that none waits on a call that may be cancelled.
  // Asking for the task's status first opens a link to it, if it is tensord.
  void EnsureRegistered(const CallOptions& options, Done done) {
    if (registration()) return done(absl::OkStatus());
    worker_->GetStatus(options, {},
                       [this, options, done = std::move(done)](const auto& status) mutable {
                         if (!status.ok()) return done(FromTask(status.status()));
                         Register(options, status->tensord_link_version() != 0, std::move(done));
                       });
  }

  // `fetches` is filled in if this part has any, and must last until `done` is called. That gets
  // whether the task has dropped the step by itself.
  void Run(const CallOptions& options, StepId step, absl::Span<const Tensor> feeds,
           Results& fetches, DoneWith<bool> done) const {
    const Registration registered = registration().value_or(Registration());
    std::unique_ptr<MutableRunGraphRequestWrapper> request = worker_->NewRunGraphRequest();
    tf::RunGraphRequest& fields = request->mutable_fields();
    NameSession(fields);
    fields.set_graph_handle(registered.handle);
    fields.set_step_id(step);
    fields.set_request_id(NewRequestId());
    fields.set_store_errors_in_response_body(true);
    fields.mutable_recv_key()->Assign(part_.fetch_keys.begin(), part_.fetch_keys.end());
    if (registered.is_tensord) {
      fields.set_tensord_may_clean_up(true);
      fields.mutable_tensord_offered_edges()->Add(offered_edges_.begin(), offered_edges_.end());
    }
    for (size_t i = 0; i < part_.feed_keys.size(); ++i) {
      const absl::Status added = request->AddTensor(part_.feed_keys[i], feeds[i]);
      if (!added.ok()) return done(added);
    }
    std::unique_ptr<RunGraphResponseWrapper> response = worker_->NewRunGraphResponse();
    const RunGraphRequestWrapper& sent = *request;
    RunGraphResponseWrapper& received = *response;
    worker_->RunGraph(options, sent, received,
                      [this, &fetches, request = std::move(request), response = std::move(response),
                       done = std::move(done)](absl::Status status) mutable {
                        if (status.ok()) status = BodyStatus(response->fields());
                        if (status.ok()) status = ReadFetches(*response, fetches);
                        if (!status.ok()) return done(FromTask(status));
                        done(response->fields().tensord_cleaned_up());
                      });
  }

  void Cleanup(StepId step) const {
    tf::CleanupGraphRequest request;
    request.set_step_id(step);
    CallOptions options;
    options.one_way = true;
    worker_->CleanupGraph(options, std::move(request), [](const auto& /*response*/) {});
  }

 private:
  struct Registration {
    std::string handle;
    bool is_tensord = false;
  };

  template <typename Request>
  void NameSession(Request& request) const {
    request.set_session_handle(session_handle_);
    request.set_create_worker_session_called(!session_handle_.empty());
  }

  std::optional<Registration> registration() const {
    MutexLock lock(mu_);
    return registration_;
  }

  void Register(const CallOptions& options, bool is_tensord, Done done) {
    tf::RegisterGraphRequest request;
    NameSession(request);
    *request.mutable_graph_def() = part_.graph;
    worker_->RegisterGraph(
        options, std::move(request),
        [this, is_tensord, done = std::move(done)](const auto& response) mutable {
          if (response.ok() && !Adopt({response->graph_handle(), is_tensord})) {
            Deregister(response->graph_handle());
          }
          done(FromTask(response.status()));
        });
  }

  bool Adopt(Registration registration) {
    MutexLock lock(mu_);
    if (registration_) return false;
    registration_ = std::move(registration);
    return true;
  }

  // A failure means that the graph has gone already, with its session or its task.
  void Deregister(const std::string& handle) const {
    tf::DeregisterGraphRequest request;
    NameSession(request);
    request.set_graph_handle(handle);
    worker_->DeregisterGraph({}, std::move(request), [](const auto& /*response*/) {});
  }

  absl::Status ReadFetches(const RunGraphResponseWrapper& response, Results& fetches) const {
    absl::flat_hash_map<std::string_view, int> positions;
    for (int i = 0; i < response.num_tensors(); ++i) positions[response.tensor_name(i)] = i;
    for (const std::string& key : part_.fetch_keys) {
      const auto found = positions.find(key);
      if (found == positions.end()) return Internal("Worker did not return a value for: ", key);
      ASSIGN_OR_RETURN(fetches.emplace_back(), response.tensor(found->second));
    }
    return absl::OkStatus();
  }

  absl::Status FromTask(absl::Status status) const {
    // Any CANCELLED call counts as derived, but a kernel may fail so, and only we can report that.
    if (absl::IsCancelled(status)) status = Cancelled(status.message());
    if (status.ok()) return status;
    // A task that has given up on this one, as during a pause, is not lost itself.
    if (IsAboutLossOf(caller_task_, status)) status = AsPeerStillRunning(std::move(status));
    return WithPrefix(absl::StrCat("From ", part_.task, ":\n"), BlameIfLost(part_.task, status));
  }

  const RemoteFunctions::Part part_;
  const std::string session_handle_;
  const std::string caller_task_;
  const std::vector<EdgeId> offered_edges_;
  const std::shared_ptr<WorkerInterface> worker_;
  mutable Mutex mu_;
  std::optional<Registration> registration_ ABSL_GUARDED_BY(mu_);
};

// The caller's own part may be the first to notice that a task is lost.
class BlamingRendezvous final : public Rendezvous {
 public:
  explicit BlamingRendezvous(RemoteRendezvous& step) : step_(step) {}

  absl::Status Send(const Edge& edge, Context::Position position, Tensor value) override {
    return step_.Send(edge, position, std::move(value));
  }

  void Recv(const Edge& edge, Context::Position position, DoneWith<Tensor> done) override {
    step_.Recv(edge, position,
               [this, &edge, done = std::move(done)](absl::StatusOr<Tensor> value) mutable {
                 if (value.ok() || step_.cancellation().cancelled()) return done(std::move(value));
                 done(BlameIfLost(TaskOfDevice(edge.send_device()), value.status()));
               });
  }

 private:
  RemoteRendezvous& step_;
};

// One call of a function.
class FunctionStep : public std::enable_shared_from_this<FunctionStep> {
 public:
  FunctionStep(const RemoteRendezvous::Network& network, std::deque<RemotePart>& parts,
               const Cancellation& caller, std::vector<Tensor> feeds,
               RemoteFunction::LocalPart local, DoneWith<Results> done)
      : steps_(network.steps),
        parts_(parts),
        rendezvous_(network, NewStepId()),
        follow_caller_(caller.Propagate(options_.cancellation)),
        stop_local_part_(options_.cancellation.Propagate(rendezvous_.cancellation())),
        feeds_(std::move(feeds)),
        local_(std::move(local)),
        done_(std::move(done)),
        is_cleaned_up_(parts.size()) {}

  void Start() {
    ForEachAsync(
        parts_.size(),
        [&](size_t i, Done done) { parts_[i].EnsureRegistered(options_, Watch(std::move(done))); },
        [self = shared_from_this()](const absl::Status& status) {
          status.ok() ? self->RunParts() : self->End(status);
        });
  }

 private:
  // The first root error stops every part. An echo of one stops nothing, or it could cancel the
  // very call that is bringing the root error.
  Done Watch(Done done) {
    return [this, done = std::move(done)](const absl::Status& status) mutable {
      if (!status.ok() && !IsDerived(status)) options_.cancellation.Cancel(status);
      done(status);
    };
  }

  void RunParts() {
    const BatchScope batch;
    absl::Span<const Tensor> feeds = feeds_;
    const auto start = [&](size_t i, Done done) {
      if (i < parts_.size()) {
        const absl::Span<const Tensor> own = feeds.subspan(0, parts_[i].num_feeds());
        feeds.remove_prefix(own.size());
        return parts_[i].Run(options_, rendezvous_.step(), own, results_,
                             [this, i, done = Watch(std::move(done))](auto cleaned_up) mutable {
                               is_cleaned_up_[i] = cleaned_up.value_or(false);
                               done(cleaned_up.status());
                             });
      }
      local_(local_rendezvous_, rendezvous_.cancellation(),
             [this, done = Watch(std::move(done))](absl::StatusOr<Results> results) mutable {
               if (results.ok()) results_ = std::move(*results);
               done(results.status());
             });
    };
    ForEachAsync(parts_.size() + (local_ ? 1 : 0), start,
                 [self = shared_from_this()](const absl::Status& status) {
                   self->CleanUpParts();
                   self->End(status);
                 });
  }

  void CleanUpParts() const {
    for (size_t i = 0; i < parts_.size(); ++i) {
      if (!is_cleaned_up_[i]) parts_[i].Cleanup(rendezvous_.step());
    }
  }

  void End(const absl::Status& status) {
    follow_caller_ = {};
    if (!rendezvous_.End(/*may_clean_up=*/status.ok())) steps_.Cleanup(rendezvous_.step());
    if (status.ok()) return done_(std::move(results_));
    done_(options_.cancellation.cancelled() ? options_.cancellation.status() : status);
  }

  RendezvousMgr& steps_;
  std::deque<RemotePart>& parts_;
  const CallOptions options_;
  RemoteRendezvous rendezvous_;
  BlamingRendezvous local_rendezvous_{rendezvous_};
  Cancellation::Subscription follow_caller_;
  const Cancellation::Subscription stop_local_part_;
  const std::vector<Tensor> feeds_;
  RemoteFunction::LocalPart local_;
  DoneWith<Results> done_;
  Results results_;                 // Only one part writes them.
  std::deque<bool> is_cleaned_up_;  // Each part writes its own.
};

class ClusterFunction final : public RemoteFunction {
 public:
  ClusterFunction(const RemoteRendezvous::Network& network, std::deque<RemotePart> parts)
      : network_(network), parts_(std::move(parts)) {}

  void Call(const Cancellation& caller, std::vector<Tensor> feeds, LocalPart local,
            DoneWith<Results> done) override {
    std::make_shared<FunctionStep>(network_, parts_, caller, std::move(feeds), std::move(local),
                                   std::move(done))
        ->Start();
  }

 private:
  const RemoteRendezvous::Network& network_;
  std::deque<RemotePart> parts_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<RemoteFunction>> ClusterFunctionLibraryRuntime::Prepare(
    std::vector<Part> parts) {
  std::deque<RemotePart> prepared;
  for (Part& part : parts) {
    ASSIGN_OR_RETURN(std::shared_ptr<WorkerInterface> worker, network_.workers->Find(part.task));
    prepared.emplace_back(std::move(part), session_handle_, network_.workers->local_task(),
                          std::move(worker));
  }
  return std::make_unique<ClusterFunction>(network_, std::move(prepared));
}

}  // namespace tensord
