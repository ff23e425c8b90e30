#include "tensord/runtime/restart/task_resumption.h"

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/own_state.h"
#include "tensord/lib/framework/private_names.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/framework/variable_list.h"
#include "tensord/lib/framework/variable_writer.h"
#include "tensord/lib/kernels/data/dataset_memory.h"
#include "tensord/lib/kernels/state/ref_variable.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/core/sync_replicas_names.h"
#include "tensord/runtime/restart/in_parallel.h"
#include "tensord/runtime/restart/stored_value.h"

namespace tensord {
namespace {

namespace tf = tensorflow;
using Contents = state::Contents;
using Kind = Roster::Kind;

template <typename Request>
absl::StatusOr<Request> ParseRequest(const std::string& bytes) {
  Request request;
  if (request.ParseFromString(bytes)) return request;
  return DataLoss("The roster is damaged: it has a bad ", request.GetTypeName());
}

bool IsOfSyncReplicas(const Contents::Resource& resource) {
  return IsTokenQueue(resource.name()) || IsGradientAccumulator(resource.name());
}

// Whether the graph ends the rounds of such replicas for a master that would not resync them.
bool IsOfStockChief(const std::string& graph) {
  return !absl::StrContains(graph, kResyncsReplicasAttr) &&
         (absl::StrContains(graph, "TakeGradient") || absl::StrContains(graph, "QueueEnqueueMany"));
}

// Errs on the side of yes.
bool MayUse(const std::string& session, const std::string& graph,
            const Contents::Resource& resource) {
  if (!resource.session().empty()) return resource.session() == session;
  const std::optional<PrivateName> name = ParsePrivateName(resource.name());
  if (name && name->owner) return *name->owner == OwnerOfResources(session);
  return absl::StrContains(graph, name ? name->node_name : std::string_view(resource.name()));
}

class Resumption {
 public:
  Resumption(const TaskParts& task, LeftState& left, const CallOptions& callers)
      : task_(task), left_(left), callers_(callers), values_(std::move(left.blobs)) {}

  absl::StatusOr<size_t> Run() {
    ASSIGN_OR_RETURN(const Tensor contents, values_.TakeBlob(left_.manifest.contents()));
    RETURN_IF_ERROR(ParseBlob(contents, contents_));
    FindLosses();
    RETURN_IF_ERROR(OpenSessions());
    for (int i = 0; i < contents_.resources_size(); ++i) {
      const Contents::Resource& resource = contents_.resources(i);
      RETURN_IF_ERROR(WithPrefix(absl::StrCat("Cannot load ", resource.name(), ": "),
                                 LoadResource(resource, i)));
    }
    RETURN_IF_ERROR(LoadHandles());
    if (!left_.is_snapshot()) RETURN_IF_ERROR(LoadSteps());
    DropUnowned();
    return num_lost_;
  }

 private:
  void ReportLoss(std::string_view what, std::string_view why) {
    LOG(WARNING) << absl::CEscape(absl::StrCat("Lost in the restart: ", what, ": ", why));
    ++num_lost_;
  }

  void FindLosses() {
    for (Contents::Resource& resource : *contents_.mutable_resources()) {
      if (left_.is_snapshot() && IsOfSyncReplicas(resource) && IsUsedByStockChief(resource)) {
        resource.set_why_lost("Under a stock chief, SyncReplicasOptimizer cannot go back in time");
      }
      if (resource.why_lost().empty()) continue;
      ReportLoss(absl::StrCat(resource.name(), " (", resource.type_name(), ")"),
                 resource.why_lost());
      for (const auto& [key, request] : left_.roster) {
        if (key.kind == Kind::kGraph && MayUse(key.session, *request, resource)) End(key.session);
      }
    }
  }

  bool IsUsedByStockChief(const Contents::Resource& resource) const {
    return absl::c_any_of(left_.roster, [&](const auto& entry) {
      const auto& [key, request] = entry;
      return key.kind == Kind::kGraph && MayUse(key.session, *request, resource) &&
             IsOfStockChief(*request);
    });
  }

  // A context goes on: it has handles, whose next use fails.
  void End(const std::string& session) {
    if (IsContext(session) || !ended_.insert(session).second) return;
    LOG(WARNING) << "So the session " << absl::CEscape(session) << " is not resumed";
  }

  bool IsContext(const std::string& session) const {
    return left_.roster.count({session, Kind::kContext}) > 0;
  }

  absl::Status OpenSessions() {
    RETURN_IF_ERROR(AddSession(""));
    std::vector<const Roster::Entries::value_type*> graphs;
    for (const auto& entry : left_.roster) {
      const auto& [key, request] = entry;
      if (ended_.count(key.session) > 0) continue;
      if (key.kind == Kind::kGraph) {
        if (sessions_.count(key.session) > 0) graphs.push_back(&entry);
      } else {
        RETURN_IF_ERROR(Replay(key, *request));
      }
    }
    return ForEachInParallel(
        graphs.size(), task_.env.pool.num_threads(), [&](int /*thread*/, size_t i) -> absl::Status {
          const auto& [key, bytes] = *graphs[i];
          ASSIGN_OR_RETURN(auto request, ParseRequest<tf::RegisterGraphRequest>(*bytes));
          WorkerSession& session = *sessions_.at(key.session);
          if (request.has_config_proto()) {
            session.collectives().NameLeader(
                request.config_proto().experimental().collective_group_leader());
          }
          return WithPrefix("Cannot register a graph again: ",
                            session.RegisterGraph(std::move(request), key.name).status());
        });
  }

  absl::Status Replay(const Roster::Key& key, const std::string& bytes) {
    if (key.kind == Kind::kSession) {
      ASSIGN_OR_RETURN(const auto request, ParseRequest<tf::CreateWorkerSessionRequest>(bytes));
      // The sessions of this task's own master have ended with it.
      if (IsContext(key.session) || static_cast<Incarnation>(request.master_incarnation()) ==
                                        task_.worker.devices().front().incarnation) {
        return absl::OkStatus();
      }
      RETURN_IF_ERROR(task_.worker.sessions().Create(request, callers_));
      return AddSession(key.session);
    }
    if (key.kind == Kind::kContext) {
      ASSIGN_OR_RETURN(const auto request, ParseRequest<tf::eager::CreateContextRequest>(bytes));
      ASSIGN_OR_RETURN(latest_context_, task_.eager.Resume(request, callers_));
      return AddSession(key.session);
    }
    if ((key.kind != Kind::kFunction && key.kind != Kind::kComponent) || !IsContext(key.session)) {
      return DataLoss("The roster has an entry of the unknown kind ", static_cast<int>(key.kind));
    }
    ASSIGN_OR_RETURN(auto request, ParseRequest<tf::eager::RegisterFunctionOp>(bytes));
    // Equal components share one request, which has no name.
    request.mutable_function_def()->mutable_signature()->set_name(key.name);
    return latest_context_->RegisterFunction(std::move(request));
  }

  absl::Status AddSession(const std::string& handle) {
    ASSIGN_OR_RETURN(const std::shared_ptr<WorkerSession> session,
                     task_.worker.sessions().Find(handle, /*create_worker_session_called=*/true));
    if (left_.manifest.kills() > 0 || left_.is_snapshot()) session->NoteWentBackToSnapshot();
    sessions_[handle] = session;
    owners_[OwnerOfResources(handle)] = session.get();
    return absl::OkStatus();
  }

  // Null if it has ended. A snapshot is older than the roster.
  WorkerSession* FindSession(const std::string& handle) const {
    const auto found = sessions_.find(handle);
    return found == sessions_.end() ? nullptr : found->second.get();
  }

  absl::Status LoadResource(const Contents::Resource& saved, uint32_t position) {
    const WorkerSession* const session = FindSession(saved.session());
    const std::optional<PrivateName> name = ParsePrivateName(saved.name());
    WorkerSession* const owner = name && name->owner ? owners_[*name->owner] : nullptr;
    const bool is_own_state = saved.type_name() == OwnState::kTypeName;
    if (session == nullptr || (!saved.why_lost().empty() && !is_own_state) ||
        (name && name->owner && owner == nullptr)) {
      return absl::OkStatus();
    }
    if (saved.device() >= session->devices().size()) return DataLoss("It is on no device");
    const Device& device = session->devices()[saved.device()];
    std::vector<Tensor> values;
    for (const state::Value& value : saved.values()) {
      ASSIGN_OR_RETURN(values.emplace_back(), values_.Read(value, session->devices()));
    }
    StateReader reader(saved.name(), *device.resources, std::move(values));
    std::shared_ptr<Resource> resource;
    if (is_own_state) {
      resource = std::make_shared<OwnState>(/*is_lost=*/true);
    } else if (saved.kind() == kVariableKind || saved.kind() == kRefVariableKind) {
      ASSIGN_OR_RETURN(const VariableRef variable, LoadVariable(saved.kind(), reader));
      AddToVariableList(*device.resources, variable);
      values_.AddVariable(position, variable);
      resource = variable;
    } else if (const ResourceCodec* const codec = FindResourceCodec(saved.kind())) {
      ASSIGN_OR_RETURN(resource, codec->load(reader));
    } else {
      return Unimplemented("It is of the unknown kind '", saved.kind(), "'");
    }
    RETURN_IF_ERROR(device.resources->Insert(
        {saved.container(), saved.name(), saved.type_name(), std::move(resource)}));

    ResourceHandle::Address address{
        device.name, saved.container(), saved.name(), saved.type_name(), {}};
    if (owner != nullptr) {
      owner->Inherit({std::move(address), device.resources});
    } else if (name) {
      anonymous_.emplace_back(std::move(address), device.resources.get());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<VariableRef> LoadVariable(std::string_view kind, StateReader& reader) const {
    ASSIGN_OR_RETURN(const DataType dtype, reader.Type());
    VariableRef variable;
    if (kind == kRefVariableKind) {
      ASSIGN_OR_RETURN(PartialShape shape, reader.ShapeValue());
      variable = std::make_shared<RefVariable>(reader.name(), dtype, std::move(shape));
    } else {
      variable = std::make_shared<Variable>(reader.name(), dtype);
    }
    ASSIGN_OR_RETURN(Tensor value, reader.Next());
    if (value.has_value() && value.dtype() != dtype)
      return DataLoss("Its value is of another type");
    VariableWriter writer(task_.env.pool, /*waiter=*/nullptr);
    RETURN_IF_ERROR(writer.Lock({variable.get()}));
    writer.Assign(*variable, std::move(value));
    return variable;
  }

  absl::Status LoadHandles() {
    const auto contexts = task_.eager.Contexts();
    for (const Contents::Handle& saved : contents_.handles()) {
      const auto context = contexts.find(saved.context());
      if (context == contexts.end()) continue;
      if (!saved.why_lost().empty()) {
        ReportLoss(absl::StrCat("the tensor ", saved.op(), ":", saved.output()), saved.why_lost());
        continue;
      }
      ASSIGN_OR_RETURN(Tensor value,
                       values_.Read(saved.value(), context->second->session().devices()));
      context->second->handles().Add(
          {saved.op(), saved.output()},
          {std::move(value), static_cast<HandleTable::Kind>(saved.kind())});
    }
    return absl::OkStatus();
  }

  // As that of a step which has ended here, until its master repeats it or cleans it up.
  std::shared_ptr<StepTable> TableOf(StepId id, const WorkerSession& session) const {
    RendezvousMgr& steps = task_.worker.steps();
    std::shared_ptr<StepTable> table = steps.Begin(id, &session);
    steps.End(id, *table, /*may_clean_up=*/false);
    return table;
  }

  absl::Status LoadSteps() {
    for (const Contents::Sent& sent : contents_.sent()) {
      const WorkerSession* const session = FindSession(sent.session());
      if (session == nullptr) continue;
      ASSIGN_OR_RETURN(Tensor value, values_.Read(sent.value(), session->devices()));
      RETURN_IF_ERROR(
          TableOf(sent.step(), *session)
              ->Send({sent.edge(), {sent.frame(), sent.iteration()}}, std::move(value)));
    }
    for (const Contents::Step& saved : contents_.steps()) {
      const WorkerSession* const session = FindSession(saved.session());
      if (session == nullptr) continue;
      SuspendedStep step{saved.session(), saved.id(), saved.graph(), {saved.progress(), {}}};
      for (const state::Value& value : saved.tensors()) {
        ASSIGN_OR_RETURN(step.run.tensors.emplace_back(), values_.Read(value, session->devices()));
      }
      task_.worker.suspension().Adopt(std::move(step),
                                      TableOf(saved.id(), *session)->cancellation());
    }
    return absl::OkStatus();
  }

  // Its handle was held by a step or a kernel that is gone, or has been released since.
  void DropUnowned() {
    for (const auto& [address, resources] : anonymous_) {
      if (values_.HasOwner(address.name)) continue;
      resources->Delete(ResourceHandle(address)).IgnoreError();
      // A dataset that a pipeline has made for itself is part of its iterator's position.
      if (address.type_name == kDatasetMemoryType) continue;
      ReportLoss(address.name, "It has no name, and no handle leads to it any more");
    }
  }

  const TaskParts& task_;
  const LeftState& left_;
  const CallOptions& callers_;
  ValueReader values_;
  Contents contents_;

  size_t num_lost_ = 0;
  std::set<std::string> ended_;
  std::map<std::string, std::shared_ptr<WorkerSession>> sessions_;
  std::map<uint64_t, WorkerSession*> owners_;
  std::shared_ptr<EagerContext> latest_context_;
  std::vector<std::pair<ResourceHandle::Address, ResourceMgr*>> anonymous_;
};

}  // namespace

absl::StatusOr<size_t> ResumeTask(const TaskParts& task, LeftState& left,
                                  const CallOptions& callers) {
  return CatchExceptions([&] { return Resumption(task, left, callers).Run(); });
}

}  // namespace tensord
