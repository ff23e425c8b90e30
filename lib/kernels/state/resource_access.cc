#include "tensord/lib/kernels/state/resource_access.h"

#include <algorithm>
#include <cstdint>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "tensord/lib/framework/variable.h"
#include "utf8_validity.h"

namespace tensord {
namespace {

std::string ContainerOf(const Attrs& attrs) {
  std::string container = attrs.String("container");
  return container.empty() ? attrs.device().resources->default_container() : container;
}

bool IsContainerName(std::string_view name) {
  const auto may_lead = [](char c) { return absl::ascii_isalnum(c) || c == '.'; };
  const auto may_follow = [&](char c) { return may_lead(c) || absl::StrContains("_-/", c); };
  return name.empty() ||
         (may_lead(name.front()) && std::all_of(name.begin(), name.end(), may_follow));
}

// For an anonymous resource, this is what each run makes a unique name of: the name that the
// program gave a variable, if it gave one. A handle's name must be UTF-8.
std::string NameOfHandle(const Attrs& attrs, std::string_view type_name) {
  std::string name = attrs.String("shared_name");
  if (name != kAnonymousResourceName) return name;
  name = type_name == Variable::kTypeName ? attrs.String("debug_name") : "";
  while (absl::EndsWith(name, "/")) name.pop_back();  // Python passes a name scope.
  if (name.empty()) return "Anonymous";
  return utf8_range::IsStructurallyValid(name) ? name : absl::CEscape(name);
}

}  // namespace

ResourceHandle::Address AddressOfNode(const Attrs& attrs, std::string_view type_name,
                                      std::string default_name) {
  if (const std::string container = attrs.String("container"); !IsContainerName(container)) {
    attrs.Reject(InvalidArgument("container contains invalid characters: ", container));
  }
  std::string name = attrs.String("shared_name");
  if (absl::StartsWith(name, "_")) {
    attrs.Reject(InvalidArgument("shared_name cannot start with '_':", name));
  }
  if (name.empty()) name = std::move(default_name);
  return {attrs.device().name, ContainerOf(attrs), std::move(name), std::string(type_name), {}};
}

ResourceHandle SharedOrPrivateHandle(const Attrs& attrs, std::string_view type_name) {
  ResourceHandle::Address address =
      AddressOfNode(attrs, type_name, PrivateResourceName(attrs.node_name()));
  if (!attrs.String("shared_name").empty()) return ResourceHandle(std::move(address));
  return {std::move(address), attrs.device().resources};
}

HandleOp::HandleOp(const Attrs& attrs, std::string_view type_name,
                   std::vector<std::pair<DataType, PartialShape>> dtypes_and_shapes)
    : handle_(Tensor::Scalar(
          ResourceHandle({attrs.device().name, ContainerOf(attrs), NameOfHandle(attrs, type_name),
                          std::string(type_name), std::move(dtypes_and_shapes)}))),
      is_anonymous_(attrs.String("shared_name") == kAnonymousResourceName) {}

absl::StatusOr<Tensor> HandleOp::operator()(Context& context) const {
  if (!is_anonymous_) return handle_;
  ResourceHandle::Address address = handle_.scalar<ResourceHandle>().address();
  address.name = PrivateResourceName(address.name);
  return Tensor::Scalar(ResourceHandle(std::move(address), context.device().resources));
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
