#include "tensord/runtime/rpc/local_master.h"

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "absl/strings/strip.h"
#include "tensord/platform/mutex.h"

namespace tensord {
namespace {

struct Directory {
  Mutex mu;
  absl::flat_hash_map<std::string, LocalMaster*> masters ABSL_GUARDED_BY(mu);
};

Directory& TheDirectory() {
  static absl::NoDestructor<Directory> directory;
  return *directory;
}

std::string Canonical(std::string_view address) {
  const bool is_localhost = absl::ConsumePrefix(&address, "localhost:");
  return absl::StrCat(is_localhost ? "127.0.0.1:" : "", address);
}

}  // namespace

std::optional<LocalMaster::Lease> LocalMaster::Find(std::string_view address) {
  const std::string key = Canonical(address);
  Directory& directory = TheDirectory();
  MutexLock lock(directory.mu);
  const auto found = directory.masters.find(key);
  if (found == directory.masters.end()) return std::nullopt;
  return Lease{found->second->master_, found->second->leases_.Enter()};
}

LocalMaster::LocalMaster(std::string_view address, MasterInterface& master)
    : address_(Canonical(address)), master_(master) {
  Directory& directory = TheDirectory();
  MutexLock lock(directory.mu);
  directory.masters[address_] = this;
}

LocalMaster::~LocalMaster() {
  {
    Directory& directory = TheDirectory();
    MutexLock lock(directory.mu);
    directory.masters.erase(address_);
  }
  leases_.CloseAndWait();
}

}  // namespace tensord
