#include "tensord/lib/framework/resource_mgr.h"

namespace tensord {
namespace {

absl::Status Missing(const ResourceHandle::Address& address) {
  return NotFound("Resource ", address.container, "/", address.name, "/", address.type_name,
                  " does not exist.");
}

struct ClearOnRelease {
  void operator()(ResourceMgr* /*resources*/) { std::exchange(owned, nullptr)->ClearAll(); }

  std::shared_ptr<ResourceMgr> owned;
};

}  // namespace

ResourceHandle::ResourceHandle(Address address, const std::shared_ptr<ResourceMgr>& owner)
    : ResourceHandle(std::move(address)) {
  shared_->owner = owner;
  shared_->release = [](const Shared& shared) {
    if (const auto owner = shared.owner.lock()) {
      owner->Delete(ResourceHandle(shared.address)).IgnoreError();  // It may never have been made.
    }
  };
}

ResourceMgr::~ResourceMgr() { ClearAll(); }

std::shared_ptr<ResourceMgr> ResourceMgr::Create(std::string default_container) {
  const auto owned = std::make_shared<ResourceMgr>(std::move(default_container));
  return {owned.get(), ClearOnRelease{owned}};
}

std::shared_ptr<ResourceMgr> ResourceMgr::Borrow(const std::shared_ptr<ResourceMgr>& resources) {
  const auto* const lease = std::get_deleter<ClearOnRelease>(resources);
  return lease != nullptr ? lease->owned : resources;
}

absl::StatusOr<std::shared_ptr<Resource>> ResourceMgr::Find(
    const ResourceHandle& handle, std::string_view type_name,
    absl::FunctionRef<std::shared_ptr<Resource>()> create) {
  const ResourceHandle::Address& address = handle.address();
  if (address.type_name != type_name) {
    return InvalidArgument("Trying to access resource '", address.name,
                           "' using the wrong type. Expected ", type_name, " got ",
                           address.type_name);
  }
  // This may be the last reference to a removed resource, so it ends after the locks are released.
  std::shared_ptr<Resource> last_found;
  MutexLock cache_lock(handle.shared_->mu);
  last_found = handle.shared_->last_found.lock();
  if (last_found && last_found->owner_.load(std::memory_order_relaxed) == this) return last_found;

  std::shared_ptr<Resource> resource;
  MutexLock lock(mu_);
  const std::pair key(address.name, address.type_name);
  const auto container = containers_.find(address.container);
  if (container != containers_.end() && container->second.count(key) > 0) {
    resource = container->second[key];
  } else {
    resource = create();
    if (!resource) return Missing(address);
    resource->owner_ = this;
    containers_[address.container][key] = resource;
  }
  handle.shared_->last_found = resource;
  return resource;
}

std::vector<ResourceMgr::Entry> ResourceMgr::List() {
  std::vector<Entry> entries;
  MutexLock lock(mu_);
  for (const auto& [name, container] : containers_) {
    for (const auto& [key, resource] : container) {
      entries.push_back({name, key.first, key.second, resource});
    }
  }
  return entries;
}

absl::Status ResourceMgr::Insert(Entry entry) {
  MutexLock lock(mu_);
  const auto [place, is_new] =
      containers_[entry.container].try_emplace({entry.name, entry.type_name}, entry.resource);
  if (!is_new) {
    return absl::AlreadyExistsError(absl::StrCat("Resource ", entry.container, "/", entry.name, "/",
                                                 entry.type_name, " exists already."));
  }
  place->second->owner_ = this;
  return absl::OkStatus();
}

absl::Status ResourceMgr::Delete(const ResourceHandle& handle) {
  const ResourceHandle::Address& address = handle.address();
  Container::node_type removed;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  const auto container = containers_.find(address.container);
  if (container == containers_.end()) return Missing(address);
  removed = container->second.extract({address.name, address.type_name});
  if (removed.empty()) return Missing(address);
  removed.mapped()->owner_ = nullptr;
  if (container->second.empty()) containers_.erase(container);
  return absl::OkStatus();
}

void ResourceMgr::Clear(const std::string& container) {
  decltype(containers_)::node_type removed;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  removed = containers_.extract(container);
  if (removed.empty()) return;
  for (const auto& [key, resource] : removed.mapped()) resource->owner_ = nullptr;
}

void ResourceMgr::ClearAll() {
  decltype(containers_) removed;  // Destroyed after the lock is released.
  MutexLock lock(mu_);
  removed.swap(containers_);
  for (const auto& [name, container] : removed) {
    for (const auto& [key, resource] : container) resource->owner_ = nullptr;
  }
}

}  // namespace tensord
