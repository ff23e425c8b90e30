#ifndef TENSORD_RUNTIME_STATUS_HTTP_SERVER_H_
#define TENSORD_RUNTIME_STATUS_HTTP_SERVER_H_

#include <atomic>
#include <functional>
#include <thread>

#include "tensord/platform/socket.h"
#include "tensord/runtime/status/http_site.h"

namespace tensord {

// Serves pages on one thread of its own, which never waits for a client. cpp-httplib's own loop
// gives each connection a thread, so a few slow clients would hold up both the rest and the task's
// exit. Here a connection has a deadline, and the oldest makes room when there are too many.
class HttpServer {
 public:
  // Says whether to serve a connection's request, without blocking. The socket lasts only until it
  // returns.
  using Guard = std::function<void(const Socket& connection, Done done)>;

  // Pages are rendered on that thread, one at a time.
  HttpServer(Socket listening, HttpSite::Pages pages, Guard guard);
  // Closes the port and every connection.
  ~HttpServer();

 private:
  void Serve();

  const Socket listening_;
  HttpSite site_;
  const Guard guard_;
  std::atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_HTTP_SERVER_H_
