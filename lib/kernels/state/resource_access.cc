#include "tensord/lib/kernels/state/resource_access.h"

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"

namespace tensord {
namespace {

bool IsContainerName(std::string_view name) {
  const auto may_lead = [](char c) { return absl::ascii_isalnum(c) || c == '.'; };
  const auto may_follow = [&](char c) { return may_lead(c) || absl::StrContains("_-/", c); };
  return may_lead(name.front()) && std::all_of(name.begin(), name.end(), may_follow);
}

}  // namespace

ResourceHandle::Address AddressOfNode(const Attrs& attrs, std::string_view type_name,
                                      std::string default_name) {
  std::string container = attrs.String("container");
  if (container.empty()) {
    container = attrs.device().resources->default_container();
  } else if (!IsContainerName(container)) {
    attrs.Reject(InvalidArgument("container contains invalid characters: ", container));
  }
  std::string name = attrs.String("shared_name");
  if (absl::StartsWith(name, "_")) {
    attrs.Reject(InvalidArgument("shared_name cannot start with '_':", name));
  }
  if (name.empty()) name = std::move(default_name);
  return {attrs.device().name, std::move(container), std::move(name), std::string(type_name), {}};
}

std::string PrivateResourceName(std::string_view node_name) {
  static std::atomic<int64_t> next_number = 0;  // Orders nothing.
  return absl::StrCat("_", next_number.fetch_add(1, std::memory_order_relaxed), "_", node_name);
}

absl::StatusOr<const ResourceHandle*> LocalHandle(const Context& context, const Tensor& input) {
  if (input.num_elements() == 0) return InvalidArgument("Empty resource handle");
  const ResourceHandle& handle = input.scalar<ResourceHandle>();
  const ResourceHandle::Address& address = handle.address();
  if (address.device != context.device().name) {
    return InvalidArgument("Trying to access resource ", address.name, " located in device ",
                           address.device, " from device ", context.device().name);
  }
  return &handle;
}

}  // namespace tensord
