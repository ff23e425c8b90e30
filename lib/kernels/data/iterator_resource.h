#ifndef TENSORD_LIB_KERNELS_DATA_ITERATOR_RESOURCE_H_
#define TENSORD_LIB_KERNELS_DATA_ITERATOR_RESOURCE_H_

#include <memory>
#include <string>
#include <string_view>

#include "tensord/lib/framework/resource_state.h"
#include "tensord/lib/kernels/data/iterator_handles.h"
#include "tensord/lib/kernels/data/pipeline_run.h"

namespace tensord {

// A task's successor has it as a saved iterator, which goes on when a kernel first needs it.
// Thread-safe.
class IteratorResource final : public IteratorHolder<PipelineRun> {
 public:
  static constexpr std::string_view kTypeName = "N10tensorflow4data16IteratorResourceE";

  static void RegisterCodec();

  using IteratorHolder::IteratorHolder;

  std::shared_ptr<IteratorResource> Clone() const {
    return std::make_shared<IteratorResource>(spec());
  }

  bool is_initialized() const { return inherited() != nullptr || run() != nullptr; }
  // As `run`, but it blocks to resume one from the task's predecessor.
  absl::StatusOr<std::shared_ptr<PipelineRun>> AwaitRun(const Context& context);

  absl::StatusOr<std::shared_ptr<PipelineRun>> StartRun(const Context& context,
                                                        const Tensor& variant) const;
  // Blocks. The run before has let go of its files by then, unless a step is still reading it.
  void Restart(std::shared_ptr<PipelineRun> run);

 private:
  struct Inherited {
    Tensor dataset;
    Tensor position;
  };

  std::shared_ptr<const Inherited> inherited() const;
  // Call it after the run that takes its place has been set.
  void ForgetInherited();

  absl::StatusOr<ResourceState> Capture() const;
  static absl::StatusOr<std::shared_ptr<IteratorResource>> Load(StateReader& state);

  Mutex resuming_mu_;  // Held across a wait.
  mutable Mutex inherited_mu_;
  std::shared_ptr<const Inherited> inherited_ ABSL_GUARDED_BY(inherited_mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_DATA_ITERATOR_RESOURCE_H_
