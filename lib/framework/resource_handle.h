#ifndef TENSORD_LIB_FRAMEWORK_RESOURCE_HANDLE_H_
#define TENSORD_LIB_FRAMEWORK_RESOURCE_HANDLE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "tensord/lib/framework/shape.h"
#include "tensord/lib/framework/types.h"
#include "tensord/platform/mutex.h"

namespace tensord {

class Resource;
class ResourceMgr;

// One element of a resource tensor: the address of a resource, which need not exist. Copies share
// a cache of the last lookup's result, so a handle that a kernel keeps costs no lookup by name.
class ResourceHandle {
 public:
  struct Address {
    std::string device;
    std::string container;
    std::string name;
    std::string type_name;  // Stock's mangled class name, which stock checks by its hash.
    std::vector<std::pair<DataType, PartialShape>> dtypes_and_shapes;
  };

  // Leads nowhere.
  ResourceHandle() = default;
  explicit ResourceHandle(Address address) : shared_(std::make_shared<Shared>()) {
    shared_->address = std::move(address);
  }
  // An owning handle: when the last of its copies goes, so does what `owner` has at the address.
  ResourceHandle(Address address, const std::shared_ptr<ResourceMgr>& owner);

  const Address& address() const {
    static const Address* const nowhere = new Address();
    return shared_ ? shared_->address : *nowhere;
  }

 private:
  friend class ResourceMgr;

  struct Shared {
    ~Shared() {
      if (release != nullptr) release(*this);
    }

    Address address;
    Mutex mu;
    std::weak_ptr<Resource> last_found ABSL_GUARDED_BY(mu);
    std::weak_ptr<ResourceMgr> owner;
    void (*release)(const Shared&) = nullptr;  // A pointer, so that this header links nothing.
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_FRAMEWORK_RESOURCE_HANDLE_H_
