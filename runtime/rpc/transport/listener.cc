#include "tensord/runtime/rpc/transport/listener.h"

#include <poll.h>
#include <pthread.h>

#include <chrono>
#include <utility>
#include <vector>

#include "absl/log/log.h"

namespace tensord {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::minutes kMaxSilence(2);
// How often to look at silent connections, and to try again after running out of descriptors.
constexpr int kRetryMillis = 200;

struct SilentConnection {
  Socket socket;
  Clock::time_point deadline;
};

}  // namespace

Listener::Listener(Socket listening, Handler handler)
    : listening_(std::move(listening)),
      handler_(std::move(handler)),
      thread_([this] { Serve(); }) {}

Listener::~Listener() {
  stopping_ = true;
  listening_.Break();
  thread_.join();
}

void Listener::Serve() {
  pthread_setname_np(pthread_self(), "tensord-accept");
  std::vector<SilentConnection> silent;
  bool can_accept = true;
  while (!stopping_) {
    std::vector<pollfd> waits;
    waits.reserve(silent.size() + 1);
    for (const SilentConnection& each : silent) waits.push_back({each.socket.descriptor(), POLLIN});
    if (can_accept) waits.push_back({listening_.descriptor(), POLLIN});
    poll(waits.data(), waits.size(), can_accept && silent.empty() ? -1 : kRetryMillis);

    const Clock::time_point now = Clock::now();
    std::vector<SilentConnection> still_silent;
    for (size_t i = 0; i < silent.size(); ++i) {
      const absl::StatusOr<char> byte =
          waits[i].revents != 0 ? silent[i].socket.Peek() : NotFound();
      if (byte.ok()) {
        handler_(std::move(silent[i].socket), *byte);
      } else if (absl::IsNotFound(byte.status()) && now < silent[i].deadline) {
        still_silent.push_back(std::move(silent[i]));
      }
    }
    silent = std::move(still_silent);

    absl::StatusOr<Socket> accepted = listening_.Accept();
    for (; accepted.ok(); accepted = listening_.Accept()) {
      silent.push_back({*std::move(accepted), now + kMaxSilence});
    }
    can_accept = absl::IsNotFound(accepted.status());
    LOG_IF_EVERY_N_SEC(WARNING, !can_accept && !stopping_, 10)
        << "Cannot accept a connection: " << accepted.status().message();
  }
}

}  // namespace tensord
