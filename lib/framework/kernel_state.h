#ifndef TENSORD_LIB_FRAMEWORK_KERNEL_STATE_H_
#define TENSORD_LIB_FRAMEWORK_KERNEL_STATE_H_

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/base/call_once.h"
#include "absl/strings/str_cat.h"
#include "tensord/lib/framework/attrs.h"
#include "tensord/lib/framework/private_names.h"
#include "tensord/lib/framework/resource_mgr.h"

namespace tensord {

// What a kernel keeps from run to run. In a task that keeps its state (--state_dir) it is a private
// resource, so the task's successor has it too. T is a Resource with a codec. Thread-safe.
template <typename T>
class KernelState {
 public:
  // `first` is the state unless a predecessor has left one. A kernel with several gives each a
  // `suffix` of its own.
  KernelState(const Attrs& attrs, std::shared_ptr<T> first, bool is_worth_keeping = true,
              std::string_view suffix = "")
      : state_(std::move(first)) {
    const Device& device = attrs.device();
    if (!is_worth_keeping || device.resources == nullptr) return;
    std::string name = PrivateResourceName(absl::StrCat(attrs.node_name(), suffix));
    if (!ParsePrivateName(name)->owner) return;
    resources_ = device.resources;
    handle_ = ResourceHandle({device.name,
                              device.resources->default_container(),
                              std::move(name),
                              std::string(T::kTypeName),
                              {}},
                             device.resources);
  }

  // A successor makes its kernels before it loads their resources, so this waits for the first run.
  T& get() const {
    absl::call_once(is_found_, [&] {
      const std::shared_ptr<ResourceMgr> resources = resources_.lock();
      if (resources == nullptr) return;
      state_ = resources->LookupOrCreate<T>(handle_, [&] { return state_; }).value_or(state_);
    });
    return *state_;
  }

 private:
  std::weak_ptr<ResourceMgr> resources_;
  ResourceHandle handle_;
  mutable absl::once_flag is_found_;
  mutable std::shared_ptr<T> state_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_KERNEL_STATE_H_
