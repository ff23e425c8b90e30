#include "tensord/platform/socket.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "gtest/gtest.h"
#include "tensord/platform/socket_testing.h"

namespace tensord {
namespace {

int OptionOf(const Socket& socket, int level, int option) {
  int value = -1;
  socklen_t size = sizeof value;
  getsockopt(socket.descriptor(), level, option, &value, &size);
  return value;
}

TEST(SocketTest, BothEndsProbeAnIdleConnection) {
  const SocketPair pair = SocketPair::Connect();
  for (const Socket* end : {&pair.near, &pair.far}) {
    EXPECT_EQ(OptionOf(*end, SOL_SOCKET, SO_KEEPALIVE), 1);
    EXPECT_EQ(OptionOf(*end, IPPROTO_TCP, TCP_KEEPIDLE), 30);
  }
}

}  // namespace
}  // namespace tensord
