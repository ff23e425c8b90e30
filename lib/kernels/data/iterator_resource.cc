#include "tensord/lib/kernels/data/iterator_resource.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "tensord/lib/framework/variant.h"
#include "tensord/lib/kernels/array/containers.h"
#include "tensord/lib/kernels/data/dataset_graph.h"
#include "tensord/lib/kernels/data/dataset_memory.h"
#include "tensord/lib/kernels/data/dataset_rewrite.h"
#include "tensord/platform/timer.h"

namespace tensord {
namespace {

// An element that takes longer must not hold up the rest of the task's state.
constexpr absl::Duration kMaxWaitForElement = absl::Seconds(10);
// Each of the two is stored as one message.
constexpr size_t kMaxSavedBytes = size_t{1} << 30;

absl::Status AppendSaved(PipelineRun& run, ResourceState& state) {
  const Cancellation patience;
  Timer timer;
  const Timer::Alarm alarm = timer.After(kMaxWaitForElement, [patience] {
    patience.Cancel(DeadlineExceeded("It has been making an element for too long"));
  });
  ASSIGN_OR_RETURN(std::string position, run.Save(patience, ExternalStatePolicy::kFail));
  const Tensor dataset = WrapDataset(run.dataset());
  ASSIGN_OR_RETURN(EncodedVariant graph, dataset.scalar<Variant>().value()->Encode());
  if (std::max(graph.metadata.size(), position.size()) > kMaxSavedBytes) {
    return ResourceExhausted("Its dataset or its buffers exceed 1 GiB");
  }
  state.values.push_back(WrapVariant(std::make_shared<EncodedVariant>(std::move(graph))));
  state.values.push_back(Tensor::Scalar(std::move(position)));
  return absl::OkStatus();
}

}  // namespace

void IteratorResource::RegisterCodec() {
  RegisterResourceCodec<IteratorResource>(
      "iterator", [](const auto& iterator) { return iterator->Capture(); }, Load);
}

std::shared_ptr<const IteratorResource::Inherited> IteratorResource::inherited() const {
  MutexLock lock(inherited_mu_);
  return inherited_;
}

void IteratorResource::ForgetInherited() {
  MutexLock lock(inherited_mu_);
  inherited_ = nullptr;
}

absl::StatusOr<std::shared_ptr<PipelineRun>> IteratorResource::AwaitRun(const Context& context) {
  if (inherited() == nullptr) return run();
  MutexLock lock(resuming_mu_);
  if (const std::shared_ptr<const Inherited> left = inherited()) {
    ASSIGN_OR_RETURN(const DatasetPtr dataset,
                     UnwrapDataset(context.step(), context.device(), left->dataset));
    std::shared_ptr<PipelineRun> resumed;
    RETURN_IF_ERROR(WithoutForgetting(*dataset, [&] {
      resumed = PipelineRun::Start(context, dataset);
      return resumed->Restore(context.step().cancellation, left->position.scalar<std::string>());
    }));
    InitializeOnce(std::move(resumed));
    ForgetInherited();
  }
  return run();
}

absl::StatusOr<std::shared_ptr<PipelineRun>> IteratorResource::StartRun(
    const Context& context, const Tensor& variant) const {
  ASSIGN_OR_RETURN(DatasetPtr dataset, DatasetToRead(context, variant));
  RETURN_IF_ERROR(spec().Check(*dataset));
  return PipelineRun::Start(context, std::move(dataset));
}

void IteratorResource::Restart(std::shared_ptr<PipelineRun> run) {
  const std::shared_ptr<PipelineRun> before = Replace(std::move(run));
  ForgetInherited();
  if (before.use_count() == 1) before->Close();
}

absl::StatusOr<ResourceState> IteratorResource::Capture() const {
  ResourceState state;
  spec().Capture(state);
  if (const std::shared_ptr<const Inherited> left = inherited()) {
    state.values.insert(state.values.end(), {left->dataset, left->position});
  } else if (const std::shared_ptr<PipelineRun> current = run()) {
    // A lack of room would fail the task's whole state, which is worth more than an iterator.
    const absl::Status saved = AppendSaved(*current, state);
    if (!saved.ok()) return FailedPrecondition(saved.message());
  }
  return state;
}

absl::StatusOr<std::shared_ptr<IteratorResource>> IteratorResource::Load(StateReader& state) {
  ASSIGN_OR_RETURN(ElementSpec spec, ElementSpec::Load(state));
  auto iterator = std::make_shared<IteratorResource>(std::move(spec));
  if (state.empty()) return iterator;
  Inherited left;
  ASSIGN_OR_RETURN(left.dataset, state.Next(DataType::kVariant, 0));
  ASSIGN_OR_RETURN(left.position, state.Next(DataType::kString, 0));
  MutexLock lock(iterator->inherited_mu_);
  iterator->inherited_ = std::make_shared<Inherited>(std::move(left));
  return iterator;
}

}  // namespace tensord
