#include "tensord/runtime/restart/job_witnesses.h"

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/platform/completion.h"

namespace tensord {
namespace {

namespace tf = tensorflow;

// These are the jobs that the strategy and connect_to_cluster give their client.
bool IsOfCoordinator(const tf::DeviceAttributes& device) {
  return absl::StartsWith(device.name(), "/job:chief/") ||
         absl::StartsWith(device.name(), "/job:localhost/");
}

}  // namespace

JobWitnesses::JobWitnesses(const TaskParts& task, const Roster::Entries& roster) : task_(task) {
  for (const auto& [key, bytes] : roster) {
    has_legacy_graphs_ |= key.session.empty();
    tf::CreateWorkerSessionRequest request;
    if (key.kind != Roster::Kind::kSession || !request.ParseFromString(*bytes)) continue;
    const auto entry = roster.find({key.session, Roster::Kind::kContext});
    tf::eager::CreateContextRequest context;
    if (entry == roster.end() || !context.ParseFromString(*entry->second)) {
      Add(request, {key.session, std::nullopt}, request.master_task(),
          request.master_incarnation());
      continue;
    }
    const auto& devices = context.cluster_device_attributes();
    const auto found = absl::c_find_if(devices, IsOfCoordinator);
    const tf::DeviceAttributes coordinator =
        found != devices.end() ? *found : tf::DeviceAttributes();
    Add(request, {key.session, context.context_id()}, std::string(TaskOfDevice(coordinator.name())),
        coordinator.incarnation());
  }
}

void JobWitnesses::Add(const tf::CreateWorkerSessionRequest& request, Session session,
                       const std::string& witness, Incarnation device) {
  Witness& known = witnesses_[device];
  known.sessions.push_back(std::move(session));
  if (known.cluster || witness.empty()) return;
  known.cluster = task_.worker.workers();
  if (const tf::ServerDef& server = request.server_def(); !server.cluster().job().empty()) {
    const std::string own = TaskName(server.job_name(), server.task_index(), server.replica());
    known.cluster = known.cluster->ForCluster(server.cluster(), own).value_or(known.cluster);
  }
  known.worker = known.cluster->Find(witness).value_or(nullptr);
}

JobWitnesses::Verdict JobWitnesses::JudgeByConnections(const Witness& witness) const {
  const bool is_connected = absl::c_any_of(witness.sessions, [&](const Session& session) {
    return session.context ? task_.eager.HasCaller(*session.context)
                           : task_.worker.sessions().HasCaller(session.handle);
  });
  return is_connected ? Verdict::kUnknown : Verdict::kEnded;
}

JobWitnesses::Verdict JobWitnesses::Ask(absl::Duration timeout,
                                        const Cancellation& cancellation) const {
  CallOptions options;
  options.timeout = timeout;
  const Cancellation::Subscription on_cancel = cancellation.Propagate(options.cancellation);
  std::vector<Verdict> verdicts(witnesses_.size());
  auto next = witnesses_.begin();
  const auto ask = [&](size_t index, Done answered) {
    const Incarnation device = next->first;
    const Witness& witness = (next++)->second;
    auto judge = [&, index, device, answered = std::move(answered)](
                     const absl::StatusOr<tf::GetStatusResponse>& answer) mutable {
      const auto is_meant = [&](const auto& each) { return each.incarnation() == device; };
      if (!answer.ok() || absl::c_none_of(answer->device_attributes(), is_meant)) {
        verdicts[index] = JudgeByConnections(witness);
      } else if (!answer->has_tensord_has_client() || answer->tensord_has_client()) {
        verdicts[index] = Verdict::kGoesOn;
        options.cancellation.Cancel(Cancelled("One witness is enough"));
      }
      answered(absl::OkStatus());
    };
    if (!witness.worker) return judge(NotFound("There is no one to ask"));
    tf::GetStatusRequest request;
    for (const Session& session : witness.sessions) {
      request.add_tensord_sessions_in_doubt(session.handle);
    }
    witness.worker->GetStatus(options, std::move(request), std::move(judge));
  };
  Await<absl::Status>([&](auto done) {
    ForEachAsync(verdicts.size(), ask, std::move(done));
  }).IgnoreError();
  verdicts.push_back(has_legacy_graphs_ ? Verdict::kUnknown : Verdict::kEnded);
  return *absl::c_max_element(verdicts);
}

}  // namespace tensord
