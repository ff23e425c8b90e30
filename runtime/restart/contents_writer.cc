#include "tensord/runtime/restart/contents_writer.h"

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <typeinfo>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/log/log.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/framework/running_save.h"
#include "tensord/lib/framework/value_snapshot.h"
#include "tensord/lib/kernels/data/dataset_memory.h"
#include "tensord/lib/kernels/state/ref_variable.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/restart/chain_frame.h"
#include "tensord/runtime/restart/in_parallel.h"
#include "tensord/runtime/restart/stored_value.h"

namespace tensord {
namespace {

using Contents = state::Contents;

// The threads take turns at a large variable.
constexpr int64_t kBytesPerJob = 32 * kChainPieceBytes;

class ContentsWriter {
 public:
  ContentsWriter(const TaskParts& task, ChainWriter& chain, const WriteOptions& options)
      : task_(task), chain_(chain), options_(options), values_(chain) {}

  absl::StatusOr<uint64_t> Write() {
    AddResources("", task_.worker.devices());
    std::map<std::string, std::vector<Device>> isolated;
    task_.worker.sessions().ForEach(
        [&](const WorkerSession& session, const std::string& /*master*/) {
          session_handles_[&session] = session.handle();
          if (session.is_isolated()) isolated[session.handle()] = session.devices();
        });
    for (const auto& [session, devices] : isolated) AddResources(session, devices);
    isolated.clear();

    RETURN_IF_ERROR(CaptureVariables());
    RETURN_IF_ERROR(CaptureOtherResources());
    CaptureHandles();
    if (options_.steps != nullptr) CaptureSteps();
    RETURN_IF_ERROR(
        ForEachInParallel(jobs_.size(), options_.num_threads, [&](int thread, size_t index) {
          RETURN_IF_ERROR(options_.cancellation.status());
          return std::exchange(jobs_[index], nullptr)(thread);
        }));
    ASSIGN_OR_RETURN(const Tensor contents, AsBlob(contents_));
    return chain_.Add(0, "contents", contents);
  }

 private:
  struct Listed {
    std::shared_ptr<Resource> resource;
    Contents::Resource* saved;
    std::string key;
  };

  void AddResources(const std::string& session, const std::vector<Device>& devices) {
    for (size_t device = 0; device < devices.size(); ++device) {
      for (ResourceMgr::Entry& entry : devices[device].resources->List()) {
        if (absl::StartsWith(entry.container, " ")) continue;
        const uint32_t position = contents_.resources_size();
        Contents::Resource& saved = *contents_.add_resources();
        saved.set_session(session);
        saved.set_device(device);
        saved.set_container(entry.container);
        saved.set_name(entry.name);
        saved.set_type_name(entry.type_name);
        const Resource& resource = *entry.resource;
        const bool is_variable =
            typeid(resource) == typeid(Variable) || typeid(resource) == typeid(RefVariable);
        if (is_variable) values_.AddVariable(static_cast<const Variable&>(resource), position);
        (is_variable ? variables_ : others_)
            .push_back({std::move(entry.resource), &saved, saved.SerializeAsString()});
      }
    }
  }

  // The small ones first, since updates cost more for as long as a variable is held.
  absl::Status CaptureVariables() {
    std::vector<Variable*> initialized;
    std::vector<std::pair<const Listed*, state::Value*>> places;
    for (const Listed& listed : variables_) {
      auto& variable = static_cast<Variable&>(*listed.resource);
      const auto* const by_reference = dynamic_cast<const RefVariable*>(&variable);
      listed.saved->set_kind(by_reference != nullptr ? kRefVariableKind : kVariableKind);
      ResourceState head;
      head.AddType(variable.dtype());
      if (by_reference != nullptr) head.AddShape(by_reference->declared_shape());
      for (const Tensor& value : head.values) RETURN_IF_ERROR(Append(0, listed, value));
      state::Value* const value = listed.saved->add_values();
      if (!variable.is_initialized()) continue;
      initialized.push_back(&variable);
      places.emplace_back(&listed, value);
    }

    const auto save = std::make_shared<RunningSave>();
    std::vector<ValueSnapshot> snapshots;
    RETURN_IF_ERROR(VariableWaiter::Block(options_.cancellation, [&](VariableWaiter* waiter) {
      ASSIGN_OR_RETURN(snapshots, ValueSnapshot::Take(initialized, waiter));
      return absl::OkStatus();
    }));
    std::multimap<int64_t, size_t> by_size;
    for (size_t i = 0; i < snapshots.size(); ++i) {
      by_size.emplace(snapshots[i].shape().num_elements() * DataTypeSize(snapshots[i].dtype()), i);
    }
    for (const auto& [bytes, i] : by_size) {
      AddVariableJobs(*places[i].first, *places[i].second, bytes,
                      std::make_shared<ValueSnapshot>(std::move(snapshots[i])), save);
    }
    return absl::OkStatus();
  }

  void AddVariableJobs(const Listed& listed, state::Value& value, int64_t bytes,
                       const std::shared_ptr<const ValueSnapshot>& snapshot,
                       const std::shared_ptr<RunningSave>& save) {
    if (!IsPlain(snapshot->dtype()) || bytes < kMinBlobBytes) {
      jobs_.emplace_back([this, &listed, &value, snapshot, save](int thread) -> absl::Status {
        ASSIGN_OR_RETURN(const Tensor whole, snapshot->ToTensor());
        return NoteLoss(listed, values_.Write(thread, listed.key, whole, value));
      });
      return;
    }
    ChainWriter::Blob& blob = chain_.Declare(listed.key, snapshot->dtype(), snapshot->shape());
    value.set_blob(blob.id);
    for (int64_t begin = 0; begin < bytes; begin += kBytesPerJob) {
      const int64_t end = std::min(bytes, begin + kBytesPerJob);
      jobs_.emplace_back([this, &blob, begin, end, snapshot, save](int thread) {
        const Tensor whole = snapshot->is_contiguous() ? *snapshot->ToTensor() : Tensor();
        const auto source = [&](int64_t offset, absl::Span<char> scratch) -> const char* {
          if (whole.has_value()) return whole.data() + offset;
          snapshot->CopyOut(offset, scratch);
          return scratch.data();
        };
        return chain_.Write(thread, blob, begin, end, source);
      });
    }
  }

  absl::Status CaptureOtherResources() {
    absl::c_stable_partition(others_, [](const Listed& listed) {
      return listed.saved->type_name() == kDatasetMemoryType;
    });
    for (const Listed& listed : others_) {
      const ResourceCodec* const codec = FindResourceCodec(*listed.resource);
      absl::StatusOr<ResourceState> captured =
          codec != nullptr ? codec->capture(listed.resource)
                           : Unimplemented("A resource of its kind cannot be written");
      RETURN_IF_ERROR(NoteLoss(listed, captured.status()));
      if (!captured.ok()) continue;
      listed.saved->set_kind(codec->kind);
      jobs_.emplace_back([this, &listed, taken = *std::move(captured)](int thread) mutable {
        const auto append = [&](const Tensor& value) { return Append(thread, listed, value); };
        absl::Status status;
        for (Tensor& value : taken.values) {
          if (status.ok()) status = append(std::exchange(value, Tensor()));
        }
        if (status.ok() && taken.more) status = taken.more(append);
        return NoteLoss(listed, status);
      });
    }
    return absl::OkStatus();
  }

  absl::Status Append(int thread, const Listed& listed, const Tensor& value) const {
    const std::string key = absl::StrCat(listed.key, "#", listed.saved->values_size());
    return values_.Write(thread, key, value, *listed.saved->add_values());
  }

  // A failure that may pass fails the whole state, so that no worse one replaces the last.
  absl::Status NoteLoss(std::string_view what, const absl::Status& outcome,
                        absl::FunctionRef<void(std::string_view)> record) const {
    RETURN_IF_ERROR(chain_.status());
    if (outcome.ok() || absl::IsResourceExhausted(outcome)) return outcome;
    record(outcome.ToString());
    const std::string text =
        absl::CEscape(absl::StrCat(what, " will be lost: ", outcome.message()));
    LOG_IF(WARNING, options_.steps != nullptr) << text;
    LOG_IF_EVERY_N_SEC(WARNING, options_.steps == nullptr, 600)
        << "If the task is killed, " << text;
    return absl::OkStatus();
  }

  absl::Status NoteLoss(const Listed& listed, const absl::Status& outcome) const {
    Contents::Resource& saved = *listed.saved;
    return NoteLoss(absl::StrCat("the resource ", saved.name(), " (", saved.type_name(), ")"),
                    outcome, [&](std::string_view why) {
                      saved.clear_values();
                      saved.set_why_lost(why);
                    });
  }

  void CaptureHandles() {
    for (const auto& [context, held] : task_.eager.Contexts()) {
      for (auto& [id, entry] : held->handles().List()) {
        Contents::Handle& saved = *contents_.add_handles();
        saved.set_context(context);
        saved.set_op(id.op);
        saved.set_output(id.output);
        saved.set_kind(static_cast<int32_t>(entry.kind));
        jobs_.emplace_back([this, &saved, value = std::move(entry.value)](int thread) {
          const std::string key = absl::StrCat("the tensor ", saved.op(), ":", saved.output(),
                                               " of the context ", saved.context());
          return NoteLoss(key, values_.Write(thread, key, value, *saved.mutable_value()),
                          [&](std::string_view why) { saved.set_why_lost(why); });
        });
      }
    }
  }

  void CaptureSteps() {
    const auto add_job = [&](const Tensor& tensor, state::Value& value) {
      jobs_.emplace_back([this, key = absl::StrCat("step ", jobs_.size()), tensor, &value](
                             int thread) { return values_.Write(thread, key, tensor, value); });
    };
    for (const SuspendedStep& step : *options_.steps) {
      Contents::Step& saved = *contents_.add_steps();
      saved.set_session(step.session);
      saved.set_id(step.id);
      saved.set_graph(step.graph);
      *saved.mutable_progress() = step.run.progress;
      for (const Tensor& tensor : step.run.tensors) add_job(tensor, *saved.add_tensors());
    }
    for (const RendezvousMgr::Claimed& step : task_.worker.steps().ClaimedSteps()) {
      for (const auto& [key, tensor] : step.table->Tensors()) {
        Contents::Sent& saved = *contents_.add_sent();
        saved.set_session(session_handles_[step.owner]);
        saved.set_step(step.id);
        saved.set_edge(key.edge);
        saved.set_frame(key.position.frame);
        saved.set_iteration(key.position.iteration);
        add_job(tensor, *saved.mutable_value());
      }
    }
  }

  const TaskParts& task_;
  ChainWriter& chain_;
  const WriteOptions& options_;
  ValueWriter values_;

  Contents contents_;
  std::map<RendezvousMgr::Owner, std::string> session_handles_;  // The legacy one's is empty.
  std::vector<Listed> variables_;
  std::vector<Listed> others_;
  // Each fills in a part of `contents_` of its own.
  std::vector<absl::AnyInvocable<absl::Status(int thread)>> jobs_;
};

}  // namespace

absl::StatusOr<uint64_t> WriteContents(const TaskParts& task, ChainWriter& chain,
                                       const WriteOptions& options) {
  return CatchExceptions([&] { return ContentsWriter(task, chain, options).Write(); });
}

}  // namespace tensord
