#ifndef TENSORD_RUNTIME_STATUS_HTTP_SITE_H_
#define TENSORD_RUNTIME_STATUS_HTTP_SITE_H_

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <variant>

#include "absl/status/statusor.h"

namespace tensord {

// Read-only pages over HTTP/1.1, from bytes to bytes. It touches no socket.
class HttpSite {
 public:
  struct Page {
    std::string content_type;
    std::function<std::string()> render;
  };

  // Content that takes time to come about, and is too large to render at once. No call may block.
  class Body {
   public:
    virtual ~Body() = default;

    // It is asked every few milliseconds until it is.
    virtual bool IsReady() = 0;
    // Once it is ready. Empty at the end.
    virtual std::string NextPiece() = 0;
  };
  using Parameters = std::multimap<std::string, std::string>;
  struct Download {
    std::string content_type;
    std::string filename;
    // INVALID_ARGUMENT gives the response 400, and any other error 503.
    std::function<absl::StatusOr<std::shared_ptr<Body>>(const Parameters&)> start;
  };

  using Pages = std::map<std::string, std::variant<Page, Download>>;  // By path.

  struct Response {
    std::string bytes;
    std::shared_ptr<Body> body;  // If not null, it follows them.
  };

  // The library makes the process ignore SIGPIPE.
  explicit HttpSite(Pages pages);
  ~HttpSite();

  // The connection must be closed after the response. Only GET and HEAD succeed.
  // With a `refusal` nothing does: the response is 403, with that text.
  Response Respond(std::string_view request, std::optional<std::string_view> refusal);

 private:
  class Protocol;

  const std::unique_ptr<Protocol> protocol_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_HTTP_SITE_H_
