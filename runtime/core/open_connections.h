#ifndef TENSORD_RUNTIME_CORE_OPEN_CONNECTIONS_H_
#define TENSORD_RUNTIME_CORE_OPEN_CONNECTIONS_H_

#include <chrono>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"

namespace tensord {

// The TCP connections that this process has at one moment. gRPC tells a server of no connection's
// end, so this asks the kernel, at the cost of a system call for each descriptor.
class OpenConnections {
 public:
  static OpenConnections List();

  // `caller` is like "ipv4:10.0.0.1:5" or "ipv6:%5B::1%5D:5". True when in doubt.
  bool MayInclude(std::string_view caller) const;
  // Later connections may be missing.
  std::chrono::steady_clock::time_point listed_at() const { return listed_at_; }

 private:
  OpenConnections() = default;

  std::chrono::steady_clock::time_point listed_at_ = std::chrono::steady_clock::now();
  absl::flat_hash_set<std::string> far_ends_;
  bool is_complete_ = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_OPEN_CONNECTIONS_H_
