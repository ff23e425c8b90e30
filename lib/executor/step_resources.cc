#include "tensord/lib/executor/step_resources.h"

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

#include "tensord/lib/framework/resource_state.h"

namespace tensord {

absl::Status CaptureStepResources(ResourceMgr& resources, SuspendedRun& run) {
  for (const ResourceMgr::Entry& entry : resources.List()) {
    const ResourceCodec* const codec = FindResourceCodec(*entry.resource);
    if (codec == nullptr) return Unavailable("Its resource ", entry.name, " cannot be written");
    ASSIGN_OR_RETURN(ResourceState captured, codec->capture(entry.resource));
    state::RunProgress::Resource& saved = *run.progress.add_resources();
    saved.set_container(entry.container);
    saved.set_name(entry.name);
    saved.set_type_name(entry.type_name);
    saved.set_kind(codec->kind);
    const auto append = [&](const Tensor& value) {
      saved.add_tensors(static_cast<int32_t>(run.tensors.size()));
      run.tensors.push_back(value);
      return absl::OkStatus();
    };
    for (const Tensor& value : captured.values) RETURN_IF_ERROR(append(value));
    if (captured.more) RETURN_IF_ERROR(captured.more(append));
  }
  return absl::OkStatus();
}

absl::Status LoadStepResources(const SuspendedRun& run, ResourceMgr& resources) {
  for (const state::RunProgress::Resource& saved : run.progress.resources()) {
    const ResourceCodec* const codec = FindResourceCodec(saved.kind());
    if (codec == nullptr) return Aborted("The step has a resource of the kind ", saved.kind());
    std::vector<Tensor> values;
    for (const size_t position : saved.tensors()) {
      if (position >= run.tensors.size()) return DataLoss(saved.name(), " lacks a tensor");
      values.push_back(run.tensors[position]);
    }
    StateReader reader(saved.name(), resources, std::move(values));
    ASSIGN_OR_RETURN(std::shared_ptr<Resource> resource, codec->load(reader));
    RETURN_IF_ERROR(resources.Insert(
        {saved.container(), saved.name(), saved.type_name(), std::move(resource)}));
  }
  return absl::OkStatus();
}

}  // namespace tensord
