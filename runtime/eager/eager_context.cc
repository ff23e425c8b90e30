#include "tensord/runtime/eager/eager_context.h"

#include <chrono>
#include <utility>

#include "absl/algorithm/container.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/lib/io/failed_saves.h"
#include "tensord/runtime/core/roster.h"
#include "tensord/runtime/core/shutting_down.h"
#include "tensord/runtime/core/step_tracker.h"
#include "tensord/runtime/eager/tensor_copies.h"

namespace tensord {
namespace {

namespace eager = tensorflow::eager;

// A result stays here until the client asks for it, and nothing says whether it will. A coordinator
// asks at once, and runs the function again if it gets no answer.
constexpr std::chrono::seconds kTimeToFetch(2);
// A stock task cleans up after each component once the whole function has ended, and fails the
// function if it cannot. One that has died never will.
constexpr std::chrono::seconds kTimeToCleanUp(60);

// Appends the replicas of the packed operands, as FunctionsToRun wants them, and notes where they
// are.
void Unpack(Operands& operands, OperationKey& key) {
  for (const int position : operands.packed) {
    const Tensor packed = operands.values[position];
    for (const ResourceHandle& replica : packed.span<ResourceHandle>()) {
      key.packed[position].push_back(replica.address().device);
      operands.values.push_back(Tensor::Scalar(replica));
    }
  }
}

absl::StatusOr<Tensor> Pack(const std::vector<Tensor>& replicas) {
  if (replicas.empty()) return InvalidArgument("Handles should not be empty.");
  std::vector<ResourceHandle> handles;
  for (const Tensor& replica : replicas) {
    if (replica.dtype() != DataType::kResource || replica.rank() != 0) {
      return InvalidArgument("Only resource handles can be packed, not a ", replica.dtype(),
                             " tensor of shape ", replica.shape());
    }
    handles.push_back(replica.scalar<ResourceHandle>());
  }
  return Tensor::Vector<ResourceHandle>(handles);
}

}  // namespace

bool HandsOutATensor(const eager::Operation& operation) {
  const std::string& name = operation.name();
  return name == "_Send" || name == "_HostSend" ||
         (name == "Identity" && operation.id() == kNoOperationId);
}

EagerContext::EagerContext(uint64_t id, std::shared_ptr<WorkerSession> session)
    : id_(id),
      session_(std::move(session)),
      ops_(*session_->executor_env()->ops),
      copies_(session_->network(), static_cast<StepId>(id)),
      operations_(session_->executor_env()) {
  session_->network().steps.MarkEndless(copies_.step());
}

// Without their cleanup these functions cannot succeed.
EagerContext::~EagerContext() {
  for (const StepId step : saves_) DeletePartsOfFailedStep(step);
}

void EagerContext::Run(eager::QueueItem& item, const Cancellation& cancellation,
                       DoneWith<eager::QueueResponse> done) {
  if (item.has_operation()) {
    return RunOperation(*item.mutable_operation(), {}, cancellation, std::move(done));
  }
  Done finish = [done = std::move(done)](const absl::Status& status) mutable {
    status.ok() ? done(eager::QueueResponse()) : done(status);
  };
  if (item.has_send_packed_handle()) {
    return StorePacked(item.send_packed_handle(), cancellation, std::move(finish));
  }
  if (item.has_cleanup_function())
    return CleanUp(item.cleanup_function().step_id(), std::move(finish));
  if (item.has_register_function()) AnswerAfterWrite(session_->task().roster, finish);
  finish(RunAtOnce(item));
}

void EagerContext::ExpectCleanup(StepId step) {
  MutexLock lock(mu_);
  const auto now = HandleTable::Clock::now();
  cleanups_due_.emplace_back(now, step);
  while (cleanups_due_.front().first < now - kTimeToCleanUp) cleanups_due_.pop_front();
}

void EagerContext::CleanUp(StepId step, Done done) {
  if (step == copies_.step()) {
    return done(InvalidArgument("The step of the context itself cannot be cleaned up"));
  }
  session_->network().steps.Cleanup(step);
  bool is_save = false;
  {
    MutexLock lock(mu_);
    const auto due =
        absl::c_find_if(cleanups_due_, [&](const auto& each) { return each.second == step; });
    if (due != cleanups_due_.end()) cleanups_due_.erase(due);
    is_save = saves_.erase(step) > 0;
  }
  // The caller waits for this, so its next save cannot have begun.
  is_save ? DeleteUnmergedParts(step, std::move(done)) : done(absl::OkStatus());
}

absl::Status EagerContext::RunAtOnce(eager::QueueItem& item) {
  switch (item.item_case()) {
    case eager::QueueItem::kHandleToDecref:
      return handles_.Release(
          {item.handle_to_decref().op_id(), item.handle_to_decref().output_num()});
    case eager::QueueItem::kSendTensor:
      return Store(item.send_tensor());
    case eager::QueueItem::kRegisterFunction:
      return RegisterFunction(std::move(*item.mutable_register_function()));
    case eager::QueueItem::kRemoveFunction:
      return RemoveFunction(item.remove_function().function_name());
    case eager::QueueItem::kSyncRemoteExecutorForStream:
      return absl::OkStatus();  // The items before it have ended.
    default:
      return InvalidArgument("A queue item is empty, or of an unknown kind");
  }
}

absl::Status EagerContext::RegisterFunction(eager::RegisterFunctionOp registration) {
  Roster* const roster = session_->task().roster;
  if (roster == nullptr) return operations_.Register(std::move(registration));
  const std::string name = registration.function_def().signature().name();
  const bool is_component = registration.is_component_function();
  std::string kept = is_component ? "" : registration.SerializeAsString();
  RETURN_IF_ERROR(operations_.Register(std::move(registration)));
  if (!is_component) {
    roster->Put({session_->handle(), Roster::Kind::kFunction, name}, std::move(kept));
  } else if (auto shared = operations_.RegistrationOf(name)) {
    roster->Put({session_->handle(), Roster::Kind::kComponent, name}, std::move(shared));
  }
  return absl::OkStatus();
}

absl::Status EagerContext::RemoveFunction(const std::string& name) {
  // Stock never removes these, and makes new ones for each checkpoint that it saves.
  for (const std::string& component : operations_.ComponentsOf(name)) {
    RemoveFunction(component).IgnoreError();  // Another call may have been first.
  }
  if (Roster* const roster = session_->task().roster) {
    roster->Erase({session_->handle(), Roster::Kind::kFunction, name});
    roster->Erase({session_->handle(), Roster::Kind::kComponent, name});
  }
  return operations_.Remove(name);
}

absl::StatusOr<std::vector<Tensor>> EagerContext::FindHandles(const EagerPeer::Handles& handles) {
  Tensors values;
  for (const eager::RemoteTensorHandle& handle : handles) {
    const HandleId id{handle.op_id(), handle.output_num()};
    std::optional<HandleTable::Entry> entry = handles_.Find(id);
    if (!entry) return session_->Explain(HandleTable::Missing(id));
    values.push_back(std::move(entry->value));
  }
  return values;
}

absl::Status EagerContext::Store(const eager::SendTensorOp& sent) {
  RETURN_IF_ERROR(FindDevice(sent.device_name()).status());
  Tensors values;
  for (const tensorflow::TensorProto& proto : sent.tensors()) {
    ASSIGN_OR_RETURN(values.emplace_back(), DecodeTensor(proto));
  }
  int32_t output = 0;
  for (Tensor& value : values) handles_.Add({sent.op_id(), output++}, {std::move(value)});
  return absl::OkStatus();
}

void EagerContext::StorePacked(const eager::SendPackedHandleOp& sent,
                               const Cancellation& cancellation, Done done) {
  google::protobuf::RepeatedPtrField<eager::Operation::Input> inputs;
  for (const eager::SendPackedHandleOp::Handle& handle : sent.handles()) {
    if (handle.has_remote_handle()) {
      *inputs.Add()->mutable_remote_handle() = handle.remote_handle();
    } else {
      *inputs.Add()->mutable_tensor() = handle.local_handle().tensor();
    }
  }
  Gather(inputs, cancellation,
         [this, id = sent.op_id(), done = std::move(done)](const auto& replicas) mutable {
           absl::StatusOr<Tensor> packed =
               replicas.ok() ? Pack(replicas->values) : replicas.status();
           if (packed.ok()) handles_.Add({id, 0}, {*packed, HandleTable::Kind::kPacked});
           done(packed.status());
         });
}

void EagerContext::RunOperation(eager::Operation& operation, std::vector<int32_t> output_numbers,
                                const Cancellation& cancellation,
                                DoneWith<eager::QueueResponse> done) {
  if (operation.is_component_function()) {
    done = [this, step = operation.func_step_id(), cancellation,
            done = std::move(done)](absl::StatusOr<eager::QueueResponse> response) mutable {
      // A caller that has cancelled has died, or has an error to report whatever its cleanup gives.
      if (!cancellation.cancelled()) ExpectCleanup(step);
      done(std::move(response));
    };
  }
  if (Roster* const roster = session_->task().roster) {
    const bool restores = operation.name() == "RestoreV2";
    if (restores) AnswerAfterWrite(roster, done);
    done = [this, roster, restores,
            done = std::move(done)](absl::StatusOr<eager::QueueResponse> response) mutable {
      if (restores) roster->VoidSnapshots();
      response.ok() ? done(std::move(response)) : done(session_->Explain(response.status()));
    };
  }
  if (draining_ && !HandsOutATensor(operation)) return done(ShuttingDown());
  const absl::StatusOr<std::string> device = FindDevice(operation.device());
  if (!device.ok()) return done(device.status());
  DoneWith<Tensors> deliver = [this, &operation, output_numbers = std::move(output_numbers),
                               device = *device,
                               done = std::move(done)](absl::StatusOr<Tensors> outputs) mutable {
    if (!outputs.ok()) return done(outputs.status());
    done(Deliver(operation, output_numbers, device, *std::move(outputs)));
  };
  Gather(operation.op_inputs(), cancellation,
         [this, &operation, device = *device, cancellation,
          deliver = std::move(deliver)](absl::StatusOr<Operands> operands) mutable {
           if (!operands.ok()) return deliver(operands.status());
           Execute(operation, std::move(device), *std::move(operands), cancellation,
                   std::move(deliver));
         });
}

void EagerContext::Gather(const google::protobuf::RepeatedPtrField<eager::Operation::Input>& inputs,
                          const Cancellation& cancellation, DoneWith<Operands> done) {
  const std::shared_ptr<WorkerCache> workers = session_->network().workers;
  GatherOperands({id_, handles_, *workers}, inputs, cancellation, std::move(done));
}

void EagerContext::Execute(eager::Operation& operation, std::string device, Operands operands,
                           const Cancellation& cancellation, DoneWith<Tensors> done) {
  if (IsCopyOp(operation.name())) {
    return RunCopyOp(operation, std::move(operands.values), ops_, copies_,
                     *session_->network().workers, cancellation, std::move(done));
  }
  OperationKey key{{}, std::move(device), operation.is_component_function(), {}};
  key.callee.set_name(operation.name());
  key.callee.mutable_attr()->swap(*operation.mutable_attrs());
  if (operation.is_function()) Unpack(operands, key);
  if (auto compiled = operations_.Find(key.Bytes())) {
    return Launch(std::move(compiled), operation, std::move(operands.values), cancellation,
                  std::move(done));
  }
  operations_.Compile(
      std::move(key), [this, &operation, args = std::move(operands.values), cancellation,
                       done = std::move(done)](auto compiled) mutable {
        if (!compiled.ok()) return done(compiled.status());
        Launch(*std::move(compiled), operation, std::move(args), cancellation, std::move(done));
      });
}

void EagerContext::Launch(std::shared_ptr<const CompiledOperation> compiled,
                          const eager::Operation& operation, Tensors args,
                          const Cancellation& cancellation, DoneWith<Tensors> done) {
  if (!operation.is_component_function()) {
    return CompiledOperation::Run(std::move(compiled), NewStepId(), nullptr, cancellation,
                                  std::move(args), std::move(done));
  }
  if (operation.func_step_id() == copies_.step()) {
    return done(InvalidArgument("A component cannot run in the step of the context itself"));
  }
  if (operations_.WritesPartOfSave(operation.name())) {
    MutexLock lock(mu_);
    saves_.insert(operation.func_step_id());
  }
  StepTracker::TrackPartition(session_->task().worker_steps, operation.func_step_id(),
                              session_->handle(), done);
  // What it sends stays until the caller's `cleanup_function`.
  auto owned = std::make_unique<RemoteRendezvous>(session_->network(), operation.func_step_id());
  RemoteRendezvous& step = *owned;
  CompiledOperation::Run(
      std::move(compiled), step.step(), &step, step.cancellation(), std::move(args),
      [owned = std::move(owned), propagation = cancellation.Propagate(step.cancellation()),
       done = std::move(done)](absl::StatusOr<Tensors> outputs) mutable {
        propagation = {};
        owned = nullptr;
        done(std::move(outputs));
      });
}

absl::StatusOr<eager::QueueResponse> EagerContext::Deliver(const eager::Operation& operation,
                                                           absl::Span<const int32_t> output_numbers,
                                                           const std::string& device,
                                                           Tensors outputs) {
  if (!output_numbers.empty() && output_numbers.size() != outputs.size()) {
    return InvalidArgument(operation.name(), " has ", outputs.size(), " outputs, but ",
                           output_numbers.size(), " were numbered");
  }
  const auto now = HandleTable::Clock::now();
  eager::QueueResponse response;
  for (int32_t i = 0; i < static_cast<int32_t>(outputs.size()); ++i) {
    if (operation.id() == kNoOperationId) {
      RETURN_IF_ERROR(EncodeTensor(outputs[i], *response.add_tensor()));
      continue;
    }
    EncodeShape(outputs[i].shape(), *response.add_shape());
    if (operation.is_function()) response.add_device(device);
    handles_.Add({operation.id(), output_numbers.empty() ? i : output_numbers[i]},
                 {std::move(outputs[i]), HandleTable::Kind::kOwn, now});
  }
  return response;
}

absl::StatusOr<std::string> EagerContext::FindDevice(const std::string& name) const {
  const std::vector<Device>& devices = session_->devices();
  for (const Device& device : devices) {
    if (device.name == name) return name;
  }
  ASSIGN_OR_RETURN(const DeviceName wanted, DeviceName::Parse(name));
  for (const Device& device : devices) {
    ASSIGN_OR_RETURN(const DeviceName own, DeviceName::Parse(device.name));
    if (wanted.IsCompatibleWith(own)) return device.name;
  }
  return InvalidArgument(name, " unknown device. This is ", TaskOfDevice(devices.front().name),
                         ".");
}

bool EagerContext::ExpectsACall(HandleTable::Clock::time_point now) const {
  if (handles_.HasUnreadResultMadeAfter(now - kTimeToFetch)) return true;
  MutexLock lock(mu_);
  return !cleanups_due_.empty() && cleanups_due_.back().first > now - kTimeToCleanUp;
}

void EagerContext::ForgetOtherTasks() {
  std::shared_ptr<const ExecutorEnv> env = session_->executor_env();
  for (const std::string& component : operations_.ComponentsCutOffBy(*env)) {
    RemoveFunction(component).IgnoreError();  // Another call may have been first.
  }
  operations_.Reset(std::move(env));
  handles_.ForgetMirrors();
}

}  // namespace tensord
