#include "tensord/runtime/rpc/grpc_server_lib.h"

#include <malloc.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <ctime>
#include <limits>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/log/log.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/numbers.h"
#include "tensord/platform/cgroup.h"
#include "tensord/platform/memory.h"
#include "tensord/platform/socket.h"
#include "tensord/runtime/core/coordination_service.h"
#include "tensord/runtime/core/restarting_peer.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/master/optional_tasks.h"
#include "tensord/runtime/restart/state_keeper.h"
#include "tensord/runtime/rpc/admission/admission.h"
#include "tensord/runtime/rpc/admission/allow_list.h"
#include "tensord/runtime/rpc/admission/loopback.h"
#include "tensord/runtime/rpc/grpc_remote_worker.h"
#include "tensord/runtime/rpc/grpc_service_channel.h"
#include "tensord/runtime/rpc/grpc_services.h"
#include "tensord/runtime/rpc/handover.h"
#include "tensord/runtime/rpc/local_master.h"
#include "tensord/runtime/rpc/port_offer.h"
#include "tensord/runtime/rpc/transport/connection_router.h"
#include "tensord/runtime/rpc/transport/library_services.h"
#include "tensord/runtime/session_evictor.h"
#include "tensord/runtime/status/http_server.h"
#include "tensord/runtime/status/task_report.h"
#include "tensord/runtime/worker.h"

namespace tensord {
namespace {

constexpr absl::Duration kIdleMemoryPeriod = absl::Seconds(5);
// Lets the errors of the failed steps leave.
constexpr std::chrono::milliseconds kShutdownGrace(50);
constexpr std::chrono::milliseconds kDrainPollPeriod(10);
constexpr absl::Duration kCgroupPeriod = absl::Seconds(2);
// Short, since a monitor gives up on a page soon and asks again.
constexpr absl::Duration kMaxPageWait = absl::Seconds(1);

constexpr std::string_view kStateDirFlag = "--state_dir: ";

std::string InterfaceFor(std::string_view host) { return LoopbackInterface(host).value_or("[::]"); }

// Each of malloc's arenas keeps what it needed at its busiest. That goes back once the work has
// paused, and not between steps, when the pages would only be faulted in again.
auto TrimWhenIdle() {
  return [before = std::clock(), was_idle = false]() mutable {
    constexpr std::clock_t kMostWhenIdle = CLOCKS_PER_SEC / 20;  // Of CPU time, in one period.
    const bool is_idle = std::clock() - before < kMostWhenIdle;
    if (!std::exchange(was_idle, is_idle) && is_idle) malloc_trim(0);
    before = std::clock();
  };
}

// Every server obeys the environment, embedded or not. An error names the setting.
std::string_view EnvironmentValue(const char* variable) {
  return absl::StripAsciiWhitespace(absl::NullSafeStringView(std::getenv(variable)));
}

absl::StatusOr<AllowList> AllowListWithEnvironment(const std::vector<std::string>& allow_from) {
  AllowList allowed;
  for (const std::string& entries : allow_from) {
    RETURN_IF_ERROR(WithPrefix("--allow_from: ", allowed.Add(entries)));
  }
  RETURN_IF_ERROR(
      WithPrefix("TENSORD_ALLOW_FROM: ", allowed.Add(EnvironmentValue("TENSORD_ALLOW_FROM"))));
  return allowed;
}

// Shared if TF_GRPC_REUSE_PORT says so, as it does where a launcher holds the port for its task.
Socket::PortUse PortUseFromEnvironment() {
  const std::string_view value = EnvironmentValue("TF_GRPC_REUSE_PORT");
  bool is_shared = false;
  // Stock starts in spite of a bad value.
  LOG_IF(ERROR, !value.empty() && !absl::SimpleAtob(value, &is_shared))
      << "Ignoring TF_GRPC_REUSE_PORT: want true or false, got '" << absl::CEscape(value) << "'";
  return is_shared ? Socket::PortUse::kShared : Socket::PortUse::kExclusive;
}

absl::StatusOr<Socket> ListenOrTakeOver(const std::string& interface) {
  if (std::optional<Socket> offered = PortOffer::Take(interface)) return *std::move(offered);
  return Socket::Listen(interface, PortUseFromEnvironment());
}

absl::StatusOr<Socket> ListenForStatus(const std::string& host, int port) {
  const std::string interface = absl::StrCat(InterfaceFor(host), ":", port);
  absl::StatusOr<Socket> listening = Socket::Listen(interface);
  RETURN_IF_ERROR(WithPrefix(absl::StrCat("--http_port: Cannot listen on ", interface, ": "),
                             listening.status()));
  LOG(INFO) << "Status page: http://" << host << ":" << listening->port() << "/";
  return listening;
}

absl::StatusOr<Worker::Options> WorkerOptionsFor(const GrpcServer::Options& task) {
  const tensorflow::ServerDef& server = task.server;
  if (!server.protocol().empty() && server.protocol() != "grpc") {
    return InvalidArgument("The only protocol is grpc, not '", server.protocol(), "'");
  }
  if (server.port() < 0 || server.port() > std::numeric_limits<uint16_t>::max()) {
    return InvalidArgument("There is no port ", server.port());
  }
  RETURN_IF_ERROR(RefuseCoordinationService(server));
  Worker::Options options;
  ASSIGN_OR_RETURN(options.cluster, AddressesOf(server.cluster()));
  options.task = TaskName(server.job_name(), server.task_index(), server.replica());
  if (options.cluster.count(options.task) == 0) {
    return InvalidArgument("The cluster does not have the task ", options.task);
  }
  options.workers.optional_tasks =
      SplitOffOtherSide(task.separate_job, options.task, options.cluster);
  const auto& device_count = server.default_session_config().device_count();
  if (const auto cpus = device_count.find("CPU"); cpus != device_count.end()) {
    if (cpus->second < 1 || cpus->second > GrpcServer::kMaxCpuDevices) {
      return InvalidArgument("A task has 1 to ", GrpcServer::kMaxCpuDevices, " CPU devices, not ",
                             cpus->second);
    }
    options.num_cpu_devices = cpus->second;
  }
  return options;
}

}  // namespace

struct GrpcServer::Running {
  Running(int num_threads, const FaultOptions& faults, std::shared_ptr<TlsContext> tls,
          const TaskAddresses& cluster, bool presumes_state)
      : pool(std::make_unique<ThreadPool>(num_threads)),
        network(timer, faults.peer_timeout, std::move(tls)),
        remote_workers(network, cluster, {faults.restart_wait, presumes_state}) {}

  // Each part stops before those that it calls.
  ~Running() {
    status_server = nullptr;
    listener = nullptr;
    if (keeper != nullptr) keeper->Stop();
    if (admission) admission->Shutdown();
    evictor = nullptr;
    if (master) master->Shutdown();
    if (eager) eager->Shutdown();
    if (worker) worker->Shutdown();
    remote_workers.Shutdown();
    if (links) links->Shutdown();
    local_master = nullptr;
    const auto deadline = std::chrono::steady_clock::now() + kShutdownGrace;
    while (!IsAnswered() && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(kDrainPollPeriod);
    }
    http2.Shutdown();
    timer.Stop();
    network.Stop();
    pool = nullptr;
  }

  absl::Status Serve(Socket listening, const std::optional<TlsOptions>& tls) {
    using PlainText = ConnectionRouter::PlainText;
    const PlainText secured = tls && tls->only ? PlainText::kNothing : PlainText::kLocalClients;
    const auto handler = [this](const std::shared_ptr<Http2ServerCall>& call) {
      LibraryServices::Has(call->path()) ? library_services.Serve(call) : service.Serve(call);
    };
    const ConnectionRouter router{tls ? secured : PlainText::kEverything, *admission, *links, http2,
                                  handler};
    ASSIGN_OR_RETURN(listener, Listener::Start(network, std::move(listening), router));
    return absl::OkStatus();
  }

  TaskParts parts() const { return {*env, *worker, *eager}; }

  bool IsAnswered() { return service.idle() && network.is_flushed(); }
  bool IsIdle() { return IsAnswered() && eager->idle() && worker->steps().idle(); }

  void ServeStatus(Socket listening) {
    const auto guard = [this](const Socket& connection, Done done) {
      const std::optional<Caller> caller = Caller::Of(connection);
      if (!caller) return done(Unavailable("The connection was reset"));
      admission->Check(*caller, kMaxPageWait, std::move(done));
    };
    const auto peers = [this] { return remote_workers.Health(); };
    ObservedTask observed{*master, *worker, master_steps, worker_steps, *pool, peers};
    if (keeper != nullptr) observed.kept_state = [this] { return keeper->Describe(); };
    status_server =
        std::make_unique<HttpServer>(std::move(listening), StatusPages(observed), guard);
  }

  StateKeeper* keeper = nullptr;  // Once it has started.
  std::optional<TaskEnv> env;
  bool admits_everyone = false;
  StepTracker master_steps;
  StepTracker worker_steps;
  std::unique_ptr<ThreadPool> pool;
  Timer timer;
  Network network;
  Timer::Alarm release_idle_memory = timer.Every(kIdleMemoryPeriod, ReleaseIdleBlocks);
  Timer::Alarm trim_heap = timer.Every(kIdleMemoryPeriod, TrimWhenIdle());
  Timer::Alarm follow_cgroup = timer.Every(kCgroupPeriod, [] { CgroupLimits::Refresh(); });
  Timer::Alarm collect_abandoned;
  std::unique_ptr<Admission> admission;
  GrpcRemoteWorkers remote_workers;
  std::unique_ptr<LinkHub> links;
  std::unique_ptr<Worker> worker;
  std::unique_ptr<Master> master;
  std::unique_ptr<SessionEvictor> evictor;
  std::unique_ptr<EagerService> eager;
  GrpcService service;
  LibraryServices library_services;
  Http2Server http2{network};
  std::unique_ptr<Listener> listener;
  std::unique_ptr<LocalMaster> local_master;
  std::unique_ptr<HttpServer> status_server;
};

GrpcServer::GrpcServer(const OpRegistry& ops, Options options)
    : ops_(ops), options_(std::move(options)) {}

GrpcServer::~GrpcServer() { Stop(); }

absl::StatusOr<std::unique_ptr<GrpcServer::Running>> GrpcServer::Assemble() {
  ASSIGN_OR_RETURN(Worker::Options worker_options, WorkerOptionsFor(options_));
  ASSIGN_OR_RETURN(AllowList allowed, AllowListWithEnvironment(options_.allow_from));
  const tensorflow::ConfigProto& config = options_.server.default_session_config();
  const int num_threads = config.intra_op_parallelism_threads();
  absl::StatusOr<std::shared_ptr<TlsContext>> tls = nullptr;
  if (options_.tls)
    tls = TlsContext::Create({options_.tls->cert, options_.tls->key, options_.tls->ca});
  RETURN_IF_ERROR(WithPrefix("TLS ", tls.status()));
  auto running =
      std::make_unique<Running>(num_threads > 0 ? num_threads : AvailableCpus(), options_.faults,
                                *tls, worker_options.cluster, !options_.state.directory.empty());
  Running& parts = *running;
  parts.admits_everyone = allowed.has_everyone();
  EnableDataService(options_.faults.peer_timeout);
  TaskEnv& env = parts.env.emplace(TaskEnv{ops_, *parts.pool, parts.timer});
  if (keeper_) keeper_->Configure(env, worker_options);
  if (options_.http_port) {
    env.master_steps = &parts.master_steps;
    env.worker_steps = &parts.worker_steps;
  }

  parts.admission =
      std::make_unique<Admission>(Admission::Options{worker_options.task, std::move(allowed)});
  worker_options.workers.admit = [&parts](const TaskAddresses& cluster) {
    return parts.admission->AddCluster(cluster);
  };

  LinkEnd self{worker_options.task, {}, worker_options.restarts};
  worker_options.dial = [&parts](const std::string& peer) {
    return parts.remote_workers.Dial(peer, *parts.links);
  };
  worker_options.faults = options_.faults;
  parts.worker = std::make_unique<Worker>(env, std::move(worker_options));
  Worker& worker = *parts.worker;
  for (const Device& device : worker.devices()) self.incarnations.push_back(device.incarnation);
  parts.eager = std::make_unique<EagerService>(env, worker.sessions());
  parts.links = std::make_unique<LinkHub>(
      LinkEnv{std::move(self), parts.network, *parts.pool, worker, *parts.eager, worker.steps()},
      [&parts](Incarnation device, const absl::Status& why, auto done) {
        parts.remote_workers.OnLinkLost(device, why, std::move(done));
      });

  parts.links->OnPeerLeaving(
      [&parts](Incarnation device) { parts.remote_workers.OnLeaving(device); });
  MasterOptions master_options;
  master_options.default_config = config;
  master_options.session_gc = options_.session_gc;
  master_options.faults = options_.faults;
  parts.master =
      CreateMaster({env, worker.workers(), worker.step_sequences()}, std::move(master_options));
  worker.AskAboutSessions(
      [&parts](const std::string& handle) { return parts.master->HasClient(handle); });
  parts.evictor = std::make_unique<SessionEvictor>(*parts.master, worker.sessions(),
                                                   worker.devices(), *parts.pool);
  parts.collect_abandoned =
      parts.timer.Every(std::min(kAbandonedSessionPeriod, options_.faults.peer_timeout), [&parts] {
        parts.master->CollectAbandoned();
        parts.worker->sessions().CollectAbandoned();
      });
  AddMasterService(*parts.master, parts.service);
  AddWorkerService(worker, parts.service);
  AddEagerService(*parts.eager, parts.service);
  return running;
}

absl::StatusOr<std::unique_ptr<GrpcServer::Running>> GrpcServer::AssembleWithState() {
  ASSIGN_OR_RETURN(const Worker::Options task, WorkerOptionsFor(options_));
  keeper_ = nullptr;
  auto keeper = StateKeeper::Open(options_.state, {task.task, task.cluster, task.num_cpu_devices});
  RETURN_IF_ERROR(WithPrefix(kStateDirFlag, keeper.status()));
  keeper_ = *std::move(keeper);
  ASSIGN_OR_RETURN(std::unique_ptr<Running> running, Assemble());
  if (!keeper_->Resume(running->parts())) {
    running = nullptr;
    ASSIGN_OR_RETURN(running, Assemble());
  }
  return running;
}

absl::Status GrpcServer::Start() {
  if (running_) return FailedPrecondition("The server has been started already");
  ASSIGN_OR_RETURN(const Worker::Options task, WorkerOptionsFor(options_));
  const std::string& address = task.cluster.at(task.task);

  const std::string host = address.substr(0, address.rfind(':'));
  ASSIGN_OR_RETURN(int port, PortOf(address));
  if (options_.server.port() != 0) port = options_.server.port();
  std::unique_ptr<Running> running;
  if (options_.state.directory.empty() || !IsOfJobThatKeepsState(task.task)) {
    ASSIGN_OR_RETURN(running, Assemble());
  }
  interface_ = absl::StrCat(InterfaceFor(host), ":", port);
  absl::StatusOr<Socket> listening = ListenOrTakeOver(interface_);
  RETURN_IF_ERROR(
      WithPrefix(absl::StrCat("Cannot listen on ", interface_, ": "), listening.status()));
  // Callers wait in the port while the state loads, and a second process of the task gets no
  // further.
  if (!running) {
    ASSIGN_OR_RETURN(running, AssembleWithState());
  }
  Running& parts = *running;

  const std::string bound = absl::StrCat(host, ":", listening->port());
  LOG_IF(WARNING, !options_.tls && !LoopbackInterface(host))
      << "Listening on every interface without TLS: "
      << (parts.admits_everyone ? "whoever can reach it"
                                : "every user of the other hosts that it admits")
      << " can run graphs, and read and write files as this user. See docs/security.md.";
  // Whatever can fail comes before the claim, which uses the state up.
  std::optional<Socket> status_port;
  if (options_.http_port) {
    ASSIGN_OR_RETURN(status_port, ListenForStatus(host, *options_.http_port));
  }
  if (keeper_) {
    RETURN_IF_ERROR(
        WithPrefix(kStateDirFlag, keeper_->Start(parts.parts(), options_.faults.restart_wait)));
    parts.keeper = keeper_.get();
  }
  if (status_port) parts.ServeStatus(*std::move(status_port));
  RETURN_IF_ERROR(parts.Serve(*std::move(listening), options_.tls));
  parts.local_master = std::make_unique<LocalMaster>(bound, *parts.master);
  target_ = "grpc://" + bound;
  running_ = std::move(running);
  return absl::OkStatus();
}

bool GrpcServer::Drain() {
  if (!running_) return true;
  running_->library_services.StartDraining();
  running_->master->StartDraining();
  if (keeper_ && keeper_->BeginLeaving()) return HandOver();
  running_->worker->StartDraining();
  running_->eager->StartDraining();
  const auto start = std::chrono::steady_clock::now();
  // Twice in a row, since a result is nowhere to be seen between its step and its link.
  for (int times_idle = 0; times_idle < 2; times_idle = running_->IsIdle() ? times_idle + 1 : 0) {
    if (absl::FromChrono(std::chrono::steady_clock::now() - start) >= options_.faults.drain_time) {
      return running_->IsIdle();
    }
    std::this_thread::sleep_for(kDrainPollPeriod);
  }
  return true;
}

bool GrpcServer::HandOver() {
  Running& task = *running_;
  const auto leave_port = [&] {
    task.status_server = nullptr;
    // Only stock gRPC needs the port to stay open, and every context has a stock client.
    const bool is_needed = task.worker->has_plain_callers() || !task.eager->Contexts().empty();
    if (is_needed && !absl::EndsWith(interface_, ":0")) {
      if (auto offer = PortOffer::Make(task.listener->Release(), interface_)) {
        port_offer_ = std::make_unique<PortOffer>(*std::move(offer));
      }
    }
    task.listener = nullptr;
  };
  const absl::StatusOr<bool> is_whole =
      HandOverTask({task.parts(), *keeper_, *task.links, task.service, task.http2, leave_port},
                   options_.faults.drain_time);
  LOG_IF(ERROR, !is_whole.ok()) << "Cannot leave the task's state to a successor: "
                                << absl::Utf8SafeCEscape(is_whole.status().message());
  return is_whole.value_or(true);
}

void GrpcServer::Stop() {
  running_ = nullptr;
  keeper_ = nullptr;
  if (!port_offer_) return;
  ReleaseIdleBlocks();
  ReleaseIdleBlocks();  // Those too that were freed a moment ago.
  std::exchange(port_offer_, nullptr)->LeaveToChild();
}

std::unique_ptr<Master> GrpcServer::CreateMaster(MasterEnv env, MasterOptions options) {
  return std::make_unique<Master>(std::move(env), std::move(options));
}

}  // namespace tensord
