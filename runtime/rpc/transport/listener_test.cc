#include "tensord/runtime/rpc/transport/listener.h"

#include <future>
#include <memory>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(ListenerTest, HandsOnAConnectionThatSpeaksWhileAnotherIsSilent) {
  Socket port = Socket::Listen("127.0.0.1:0").value();
  const std::string address = absl::StrCat("127.0.0.1:", port.port());
  std::promise<std::pair<Socket, char>> handed;
  auto listener = std::make_unique<Listener>(std::move(port), [&](Socket socket, char first_byte) {
    handed.set_value({std::move(socket), first_byte});
  });
  const Socket silent = Socket::Connect(address, absl::InfiniteDuration()).value();
  const Socket speaking = Socket::Connect(address, absl::InfiniteDuration()).value();
  char byte = 'x';
  ASSERT_OK(speaking.Send({{&byte, 1}}).status());

  const auto [accepted, first_byte] = handed.get_future().get();
  EXPECT_EQ(first_byte, 'x');
  EXPECT_EQ(accepted.Peek().value(), 'x');

  listener = nullptr;
  EXPECT_FALSE(Socket::Connect(address, absl::InfiniteDuration()).ok());
}

}  // namespace
}  // namespace tensord
