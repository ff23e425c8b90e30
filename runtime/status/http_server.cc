#include "tensord/runtime/status/http_server.h"

#include <poll.h>
#include <pthread.h>

#include <array>
#include <chrono>
#include <cstdint>
#include <deque>
#include <future>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxConnections = 32;
constexpr size_t kMaxRequestBytes = 32 << 10;
constexpr std::chrono::seconds kConnectionLifetime(30);
// How often to look at deadlines, and to try again after running out of descriptors.
constexpr int kRetryMillis = 500;
constexpr int kPendingPollMillis = 10;

// One request and its response.
class HttpConnection {
 public:
  explicit HttpConnection(Socket socket) : socket_(std::move(socket)) {}

  // Whether it waits for something that its socket does not tell of.
  bool is_pending() const { return awaits_verdict() || awaits_body(); }
  pollfd Awaited() const {
    if (awaits_verdict()) return {-1, 0, 0};
    return {socket_.descriptor(), static_cast<int16_t>(unsent_.empty() ? POLLIN : POLLOUT), 0};
  }
  bool IsOverdue() const { return Clock::now() > deadline_; }

  // Does what it can without waiting. Returns false once there is no more to do.
  bool Advance(HttpSite& site, const HttpServer::Guard& guard) {
    if (!unsent_.empty()) return Write();
    if (awaits_body()) return AwaitBody();
    if (!awaits_verdict() && !Read(guard)) return false;
    return !awaits_verdict() || Respond(site);
  }

 private:
  bool awaits_verdict() const { return verdict_.valid(); }
  bool awaits_body() const { return body_ != nullptr && unsent_.empty(); }

  bool Read(const HttpServer::Guard& guard) {
    std::array<char, 4096> buffer;
    const absl::StatusOr<size_t> count = socket_.Receive({iovec{buffer.data(), buffer.size()}});
    if (!count.ok()) return false;
    request_.append(buffer.data(), *count);
    if (!absl::StrContains(request_, "\r\n\r\n") && request_.size() < kMaxRequestBytes) return true;
    std::promise<absl::Status> verdict;
    verdict_ = verdict.get_future();
    guard(socket_, [verdict = std::move(verdict)](absl::Status status) mutable {
      verdict.set_value(std::move(status));
    });
    return true;
  }

  bool Respond(HttpSite& site) {
    if (verdict_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) return true;
    const absl::Status verdict = verdict_.get();
    const std::string refusal = verdict.ToString();
    HttpSite::Response response =
        verdict.ok() ? site.Respond(request_, std::nullopt) : site.Respond(request_, refusal);
    unsent_ = std::move(response.bytes);
    body_ = std::move(response.body);
    return !unsent_.empty();
  }

  bool AwaitBody() {
    // The body is given up with a client that has gone.
    std::array<char, 256> ignored;
    if (!socket_.Receive({iovec{ignored.data(), ignored.size()}}).ok()) return false;
    return FetchPiece();
  }

  bool FetchPiece() {
    deadline_ = Clock::now() + kConnectionLifetime;
    if (!body_->IsReady()) return true;
    unsent_ = body_->NextPiece();
    return !unsent_.empty();
  }

  bool Write() {
    const absl::StatusOr<size_t> count = socket_.Send({iovec{unsent_.data(), unsent_.size()}});
    if (!count.ok()) return false;
    unsent_.erase(0, *count);
    return !unsent_.empty() || (body_ != nullptr && FetchPiece());
  }

  Socket socket_;
  Clock::time_point deadline_ = Clock::now() + kConnectionLifetime;
  std::string request_;
  std::future<absl::Status> verdict_;
  std::string unsent_;
  std::shared_ptr<HttpSite::Body> body_;
};

}  // namespace

HttpServer::HttpServer(Socket listening, HttpSite::Pages pages, Guard guard)
    : listening_(std::move(listening)),
      site_(std::move(pages)),
      guard_(std::move(guard)),
      thread_([this] { Serve(); }) {}

HttpServer::~HttpServer() {
  stopping_ = true;
  listening_.Break();
  thread_.join();
}

void HttpServer::Serve() {
  pthread_setname_np(pthread_self(), "tensord-http");
  std::deque<HttpConnection> connections;  // Oldest first.
  bool can_accept = true;
  while (!stopping_) {
    std::vector<pollfd> waits;
    waits.reserve(connections.size() + 1);
    int timeout_millis = can_accept && connections.empty() ? -1 : kRetryMillis;
    for (const HttpConnection& connection : connections) {
      waits.push_back(connection.Awaited());
      if (connection.is_pending()) timeout_millis = kPendingPollMillis;
    }
    if (can_accept) waits.push_back({listening_.descriptor(), POLLIN, 0});
    poll(waits.data(), waits.size(), timeout_millis);

    std::deque<HttpConnection> open;
    for (size_t i = 0; i < connections.size(); ++i) {
      if (connections[i].IsOverdue()) continue;
      const bool may_advance = waits[i].revents != 0 || connections[i].is_pending();
      if (!may_advance || connections[i].Advance(site_, guard_)) {
        open.push_back(std::move(connections[i]));
      }
    }
    connections = std::move(open);

    // One at a time, so that a burst cannot push out a request that has not had its turn.
    absl::StatusOr<Socket> accepted = listening_.Accept();
    can_accept = accepted.ok() || absl::IsNotFound(accepted.status());
    if (accepted.ok()) connections.emplace_back(*std::move(accepted));
    if (connections.size() > kMaxConnections) connections.pop_front();
  }
}

}  // namespace tensord
