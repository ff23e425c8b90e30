#include "tensord/lib/framework/variable_list.h"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

// It is a resource itself, so that it ends with its manager.
struct VariableList : Resource {
  static constexpr std::string_view kTypeName = "tensord::VariableList";

  Mutex mu;
  std::vector<std::weak_ptr<Variable>> entries ABSL_GUARDED_BY(mu);
  size_t size_to_sweep_at ABSL_GUARDED_BY(mu) = 0;
};

// No node can name this container, so clearing a program's containers spares it.
ResourceHandle HandleOfList() {
  return ResourceHandle({"", " reports", "variables", std::string(VariableList::kTypeName), {}});
}

}  // namespace

void AddToVariableList(ResourceMgr& resources, const std::shared_ptr<Variable>& variable) {
  const auto found = resources.LookupOrCreate<VariableList>(
      HandleOfList(), [] { return std::make_shared<VariableList>(); });
  if (!found.ok()) return;
  VariableList& list = **found;
  MutexLock lock(list.mu);
  if (list.entries.size() >= list.size_to_sweep_at) {
    const auto has_ended = [](const auto& entry) { return entry.expired(); };
    list.entries.erase(std::remove_if(list.entries.begin(), list.entries.end(), has_ended),
                       list.entries.end());
    list.size_to_sweep_at = 2 * list.entries.size();
  }
  list.entries.emplace_back(variable);
}

std::vector<std::shared_ptr<Variable>> ListVariables(ResourceMgr& resources) {
  std::vector<std::shared_ptr<Variable>> variables;
  const auto found = resources.Lookup<VariableList>(HandleOfList());
  if (!found.ok()) return variables;
  VariableList& list = **found;
  MutexLock lock(list.mu);
  for (const auto& entry : list.entries) {
    if (auto variable = entry.lock()) variables.push_back(std::move(variable));
  }
  return variables;
}

}  // namespace tensord
