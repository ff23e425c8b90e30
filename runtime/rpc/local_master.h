#ifndef TENSORD_RUNTIME_RPC_LOCAL_MASTER_H_
#define TENSORD_RUNTIME_RPC_LOCAL_MASTER_H_

#include <optional>
#include <string>
#include <string_view>

#include "tensord/platform/completion.h"
#include "tensord/runtime/core/master_interface.h"

namespace tensord {

// While it lives, the clients in this process that dial its address find the master here, and need
// no network. Thread-safe.
class LocalMaster {
 public:
  // Keeps the master's server from stopping, so hold it for one call only.
  struct Lease {
    MasterInterface& master;
    InFlight::Ticket ticket;
  };

  // `address` is "host:port", with the host that the server was given. "localhost" and "127.0.0.1"
  // count as one.
  static std::optional<Lease> Find(std::string_view address);

  // The caller holds the port of `address` for as long as this object lives.
  LocalMaster(std::string_view address, MasterInterface& master);
  LocalMaster(const LocalMaster&) = delete;
  LocalMaster& operator=(const LocalMaster&) = delete;
  // Waits for the leases, so shut the master down first.
  ~LocalMaster();

 private:
  const std::string address_;
  MasterInterface& master_;
  InFlight leases_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_LOCAL_MASTER_H_
