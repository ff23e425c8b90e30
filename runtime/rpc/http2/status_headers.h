// A call's outcome, as the headers that end its stream.
#ifndef TENSORD_RUNTIME_RPC_HTTP2_STATUS_HEADERS_H_
#define TENSORD_RUNTIME_RPC_HTTP2_STATUS_HEADERS_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grpcpp/support/status.h"

namespace tensord {

// Names and values. The names are literals.
using OwnedHeaders = std::vector<std::pair<std::string_view, std::string>>;

OwnedHeaders HeadersOf(const grpc::Status& status);

class StatusParser {
 public:
  // Ignores the headers that are not part of a status.
  void Add(std::string_view name, std::string_view value);

  // Nothing if no header gave a code.
  std::optional<grpc::Status> status() const;

 private:
  std::optional<grpc::StatusCode> code_;
  std::string message_;
  std::string details_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_RPC_HTTP2_STATUS_HEADERS_H_
