// The headers that gRPC adds to HTTP/2: a call's timeout, and the status that ends its stream.
#ifndef TENSORD_RUNTIME_RPC_HTTP2_GRPC_HEADERS_H_
#define TENSORD_RUNTIME_RPC_HTTP2_GRPC_HEADERS_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/time/time.h"
#include "grpcpp/support/status.h"
#include "tensord/platform/status.h"

namespace tensord {

// A content-type may go on, as in "application/grpc+proto".
inline constexpr std::string_view kGrpcContentType = "application/grpc";

// How long the caller will wait.
inline constexpr std::string_view kTimeoutHeader = "grpc-timeout";

// Rounds up to what eight digits can say.
std::string FormatTimeout(absl::Duration timeout);
absl::StatusOr<absl::Duration> ParseTimeout(std::string_view value);

// Names and values. The names are literals.
using OwnedHeaders = std::vector<std::pair<std::string_view, std::string>>;

OwnedHeaders HeadersOf(const grpc::Status& status);

class StatusParser {
 public:
  // Ignores the headers that are not part of a status.
  void Add(std::string_view name, std::string_view value);

  // Whether the answer began as gRPC's do, and not, say, as a proxy's error page.
  bool is_grpc() const;
  // If no header gave a code, the one that gRPC assigns to the HTTP status.
  grpc::Status status() const;

 private:
  int http_status_ = 0;
  bool has_grpc_type_ = false;
  std::optional<grpc::StatusCode> code_;
  std::string message_;
  std::string details_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_GRPC_HEADERS_H_
