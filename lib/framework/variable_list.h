// Lists the variables of a device, for reports. Thread-safe.
#ifndef TENSORD_LIB_FRAMEWORK_VARIABLE_LIST_H_
#define TENSORD_LIB_FRAMEWORK_VARIABLE_LIST_H_

#include <memory>
#include <vector>

#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/framework/variable.h"

namespace tensord {

// Does not keep the variable alive.
void AddToVariableList(ResourceMgr& resources, const std::shared_ptr<Variable>& variable);

// Those that still take up memory, which a removed one does for as long as a kernel uses it.
std::vector<std::shared_ptr<Variable>> ListVariables(ResourceMgr& resources);

// ResourceMgr::LookupOrCreate, for either kind of variable. Lists a new one.
template <typename T, typename Create>
absl::StatusOr<std::shared_ptr<T>> LookupOrCreateVariable(ResourceMgr& resources,
                                                          const ResourceHandle& handle,
                                                          Create create) {
  bool is_new = false;
  auto variable = resources.LookupOrCreate<T>(handle, [&] {
    is_new = true;
    return create();
  });
  if (is_new && variable.ok()) AddToVariableList(resources, *variable);
  return variable;
}

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_VARIABLE_LIST_H_
