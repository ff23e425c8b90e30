#ifndef TENSORD_PLATFORM_BUCKET_HTTP_MESSAGE_H_
#define TENSORD_PLATFORM_BUCKET_HTTP_MESSAGE_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "tensord/platform/bucket/buffer.h"

namespace tensord::bucket {

// Without keys, a request goes unsigned.
struct Credentials {
  std::string key_id;
  std::string secret;
  std::string session_token;
  int64_t expiry = 0;  // In seconds since 1970. Zero if unknown.
};

struct HttpRequest {
  std::string operation;  // S3's name for it, such as "GetObject".
  std::string method;
  std::string origin;  // "https://host:port"
  std::string target;  // The path and the query, encoded.
  std::map<std::string, std::string> headers;
  std::string body;
  // If set, its first `length` bytes are the body of a PUT, or take the range that a GET asks for.
  std::shared_ptr<TransferBuffer> buffer;
  size_t length = 0;
  // Whether it moves so much that a cancellation should end it at once.
  bool is_bulk = false;
};

struct HttpResponse {
  bool ok() const { return failure.empty(); }
  // By a name in lower case. Empty if it is missing.
  std::string Header(const std::string& name) const {
    const auto found = headers.find(name);
    return found == headers.end() ? "" : found->second;
  }

  int status = 0;       // Zero if no answer came.
  std::string failure;  // In the library's words. Even a status of 200 may come with one.
  std::map<std::string, std::string> headers;
  std::string body;
  size_t length = 0;  // Of what was received into the request's buffer.
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_HTTP_MESSAGE_H_
