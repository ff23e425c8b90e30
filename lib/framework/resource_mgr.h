#ifndef TENSORD_LIB_FRAMEWORK_RESOURCE_MGR_H_
#define TENSORD_LIB_FRAMEWORK_RESOURCE_MGR_H_

#include <atomic>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "tensord/lib/framework/resource_handle.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/status.h"

namespace tensord {

class ResourceMgr;

// State that outlives a node's run. A subclass has `static constexpr std::string_view kTypeName`,
// which is stock's mangled class name if stock has such a resource.
class Resource {
 public:
  virtual ~Resource() = default;

 private:
  friend class ResourceMgr;
  // Null once removed. It only tells whether a handle's cached lookup is still valid.
  std::atomic<const ResourceMgr*> owner_ = nullptr;
};

// The resources of one device, or of one step, by container and name. A removed resource lives on
// for the kernels that are using it. Thread-safe.
class ResourceMgr {
 public:
  explicit ResourceMgr(std::string default_container)
      : default_container_(std::move(default_container)) {}
  ~ResourceMgr();

  // A manager that is cleared when the last copy of this pointer goes. A resource that needs its
  // own manager, as an iterator does to call functions, keeps what `Borrow` gives. That keeps the
  // object alive but not its contents, so there is no cycle.
  static std::shared_ptr<ResourceMgr> Create(std::string default_container);
  static std::shared_ptr<ResourceMgr> Borrow(const std::shared_ptr<ResourceMgr>& resources);

  const std::string& default_container() const { return default_container_; }

  // NOT_FOUND if there is none, INVALID_ARGUMENT if it or the handle is of another type.
  template <typename T>
  absl::StatusOr<std::shared_ptr<T>> Lookup(const ResourceHandle& handle) {
    return LookupOrCreate<T>(handle, [] { return nullptr; });
  }

  // `create` returns a shared_ptr<T>. It runs under a lock, so must not call this object.
  template <typename T, typename Create>
  absl::StatusOr<std::shared_ptr<T>> LookupOrCreate(const ResourceHandle& handle, Create create) {
    const auto make = [&]() -> std::shared_ptr<Resource> { return create(); };
    ASSIGN_OR_RETURN(std::shared_ptr<Resource> found, Find(handle, T::kTypeName, make));
    return std::static_pointer_cast<T>(std::move(found));
  }

  struct Entry {
    std::string container;
    std::string name;
    std::string type_name;
    std::shared_ptr<Resource> resource;
  };
  // All that it holds just now, sorted by container and name.
  std::vector<Entry> List();
  // ALREADY_EXISTS if the place is taken.
  absl::Status Insert(Entry entry);

  // NOT_FOUND if there is none.
  absl::Status Delete(const ResourceHandle& handle);
  // Removes all that the container holds, if it exists.
  void Clear(const std::string& container);
  void ClearAll();

 private:
  // Resources of different types may share a name.
  using Container = std::map<std::pair<std::string, std::string>, std::shared_ptr<Resource>>;

  absl::StatusOr<std::shared_ptr<Resource>> Find(
      const ResourceHandle& handle, std::string_view type_name,
      absl::FunctionRef<std::shared_ptr<Resource>()> create);

  const std::string default_container_;
  Mutex mu_;
  std::map<std::string, Container> containers_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_RESOURCE_MGR_H_
