#include "tensord/runtime/rpc/port_offer.h"

#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <algorithm>
#include <cstddef>
#include <cstring>
#include <ctime>
#include <string>

#include "absl/strings/str_cat.h"
#include "tensord/platform/fingerprint.h"

namespace tensord {
namespace {

constexpr int kHoldSeconds = 20;
// The offer is made just before its process frees its memory, which may take a while.
constexpr int kTakeMillis = 10'000;

// In the abstract namespace, so it goes with its last descriptor.
struct MeetingPlace {
  explicit MeetingPlace(std::string_view interface) {
    const std::string name =
        absl::StrCat("tensord-port-", geteuid(), "-", Fingerprint64(interface));
    address.sun_family = AF_UNIX;
    name.copy(address.sun_path + 1, name.size());
    size = offsetof(sockaddr_un, sun_path) + 1 + name.size();
  }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&address); }

  sockaddr_un address = {};
  socklen_t size;
};

// One byte, and room for a descriptor.
struct Parcel {
  Parcel() {
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    message.msg_control = control;
    message.msg_controllen = sizeof control;
  }
  Parcel(const Parcel&) = delete;
  Parcel& operator=(const Parcel&) = delete;

  char byte = 0;
  iovec part = {&byte, 1};
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
  msghdr message = {};
};

Socket NewLocalSocket() { return Socket(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

// Anyone can take a name of that namespace, or connect to one.
bool IsOfThisUser(int connection) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
         peer.uid == geteuid();
}

bool AwaitInput(int descriptor, int millis) {
  pollfd wanted = {descriptor, POLLIN, 0};
  return poll(&wanted, 1, millis) == 1;
}

// The rest is for the child of a process with threads, so it makes only system calls.

void CloseFrom(int first) {
  constexpr long kCloseRange = 436;  // Linux 5.9, which older headers do not name.
  if (syscall(kCloseRange, first, ~0U, 0) == 0) return;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  for (rlim_t each = first; each < std::min<rlim_t>(limit.rlim_cur, 1 << 20); ++each) {
    close(static_cast<int>(each));
  }
}

[[noreturn]] void HoldPort(int port, int meeting) {
  // Whoever reads the task's log waits until every copy of it is closed.
  constexpr int kPort = 0;
  constexpr int kMeeting = 1;
  if (meeting == kPort) meeting = dup(meeting);
  dup2(port, kPort);
  dup2(meeting, kMeeting);
  CloseFrom(kMeeting + 1);

  const time_t end = time(nullptr) + kHoldSeconds;
  for (time_t left = kHoldSeconds; left > 0; left = end - time(nullptr)) {
    if (!AwaitInput(kMeeting, static_cast<int>(std::min<time_t>(left, kHoldSeconds)) * 1000)) break;
    const int taker = accept(kMeeting, nullptr, nullptr);
    Parcel parcel;
    cmsghdr& header = *CMSG_FIRSTHDR(&parcel.message);
    header.cmsg_level = SOL_SOCKET;
    header.cmsg_type = SCM_RIGHTS;
    header.cmsg_len = CMSG_LEN(sizeof kPort);
    std::memcpy(CMSG_DATA(&header), &kPort, sizeof kPort);
    if (IsOfThisUser(taker) && sendmsg(taker, &parcel.message, MSG_NOSIGNAL) == 1) break;
    close(taker);
  }
  _exit(0);
}

}  // namespace

std::optional<PortOffer> PortOffer::Make(Socket port, std::string_view interface) {
  const MeetingPlace place(interface);
  Socket meeting = NewLocalSocket();
  if (bind(meeting.descriptor(), place.get(), place.size) != 0 ||
      listen(meeting.descriptor(), SOMAXCONN) != 0) {
    return std::nullopt;
  }
  return PortOffer(std::move(port), std::move(meeting));
}

std::optional<Socket> PortOffer::Take(std::string_view interface) {
  const MeetingPlace place(interface);
  const Socket connection = NewLocalSocket();
  const int descriptor = connection.descriptor();
  Parcel parcel;
  if (connect(descriptor, place.get(), place.size) != 0 || !IsOfThisUser(descriptor) ||
      !AwaitInput(descriptor, kTakeMillis) ||
      recvmsg(descriptor, &parcel.message, MSG_CMSG_CLOEXEC) != 1) {
    return std::nullopt;
  }
  const cmsghdr* const header = CMSG_FIRSTHDR(&parcel.message);
  if (header == nullptr || header->cmsg_type != SCM_RIGHTS) return std::nullopt;
  int port = -1;
  std::memcpy(&port, CMSG_DATA(header), sizeof port);
  return Socket(port);
}

void PortOffer::LeaveToChild() const {
  if (fork() == 0) HoldPort(port_.descriptor(), meeting_.descriptor());
}

}  // namespace tensord
