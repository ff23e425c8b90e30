#include "tensord/lib/kernels/storage/save_failures.h"

#include <memory>
#include <string>
#include <utility>

#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/io/failed_saves.h"

namespace tensord {
namespace {

// A step that succeeds drops its resources before anything cancels it.
struct FailureWatch : Resource {
  static constexpr std::string_view kTypeName = "tensord::FailureWatch";

  Cancellation::Subscription subscription;
};

}  // namespace

void DeletePartsOfFailedSave(const Context& context, std::string_view part, const SaveStamp& save,
                             const absl::Status& failure) {
  if (!IsBundlePart(part)) return;
  const bool may_have_successor =
      context.step().cancellation.cancelled() || absl::IsAborted(failure);
  DeletePartsNow(part, save,
                 may_have_successor ? Leftovers::kFinishedInStep : Leftovers::kFinishedInAnyStep);
}

void DeletePartsIfStepFails(const Context& context, std::string_view part, const SaveStamp& save) {
  if (!IsBundlePart(part) || context.step().resources == nullptr) return;
  auto watch = std::make_shared<FailureWatch>();
  watch->subscription = context.step().cancellation.OnCancel(
      [part = std::string(part), save](const absl::Status& /*why*/) {
        DeletePartsSoon(part, save);
      });
  const ResourceHandle handle(
      {context.device().name, "_step", std::string(part), std::string(FailureWatch::kTypeName)});
  context.step()
      .resources->LookupOrCreate<FailureWatch>(handle, [&] { return std::move(watch); })
      .IgnoreError();
}

}  // namespace tensord
