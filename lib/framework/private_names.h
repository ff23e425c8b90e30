#ifndef TENSORD_LIB_FRAMEWORK_PRIVATE_NAMES_H_
#define TENSORD_LIB_FRAMEWORK_PRIVATE_NAMES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tensord {

// The names of resources that belong to one kernel or one handle: "_NUMBER_NODE". Thread-safe.

// A name that no node can share. No other call returns it, except within a StableNameScope.
std::string PrivateResourceName(std::string_view node_name);

// While it lasts, the private names that this thread makes depend only on its arguments and the
// node's name. So a task's successor, which makes the kernels anew, finds their resources.
class StableNameScope {
 public:
  // `place` tells the owner's nodes of one name apart.
  StableNameScope(uint64_t owner, uint64_t place);
  StableNameScope(const StableNameScope&) = delete;
  StableNameScope& operator=(const StableNameScope&) = delete;
  ~StableNameScope();

 private:
  const std::string number_;
  const std::string* const outer_;
};

struct PrivateName {
  std::optional<uint64_t> owner;  // Of a stable one.
  std::string_view node_name;
};
std::optional<PrivateName> ParsePrivateName(std::string_view name);

// Keeps the names from now on apart from those of the processes with a lower `generation`.
void BeginGenerationOfNames(uint64_t generation);

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_PRIVATE_NAMES_H_
