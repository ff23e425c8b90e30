#include "tensord/runtime/net/listener.h"

#include <future>
#include <string>
#include <thread>

#include "gtest/gtest.h"
#include "tensord/platform/socket_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/testing/network_testing.h"

namespace tensord {
namespace {

class ListenerTest : public testing::Test {
 protected:
  ListenerTest() {
    Socket port = Socket::Listen("127.0.0.1:0").value();
    address_ = absl::StrCat("127.0.0.1:", port.port());
    const auto keep = [this](Listener::Accepted accepted) {
      handed_.set_value(std::move(accepted));
    };
    listener_ = Listener::Start(network_, std::move(port), keep, /*max_strangers=*/3).value();
  }

  TestNetwork network_;
  std::string address_;
  std::promise<Listener::Accepted> handed_;
  std::unique_ptr<Listener> listener_;
};

TEST_F(ListenerTest, HandsOnAConnectionThatSpeaksWhileAnotherIsSilent) {
  const Socket silent = ConnectTo(address_).value();
  const Socket speaking = ConnectTo(address_).value();
  SendAll(speaking, "x");
  const Listener::Accepted accepted = handed_.get_future().get();
  EXPECT_EQ(accepted.first_byte, 'x');
  EXPECT_EQ(accepted.stream->Peek().value(), 'x');
  EXPECT_NE(accepted.stranger, nullptr);

  listener_ = nullptr;
  EXPECT_EQ(ReceiveAll(silent), "");
  EXPECT_FALSE(ConnectTo(address_).ok());
}

TEST_F(ListenerTest, TheOldestStrangerMakesRoomForANewCaller) {
  const Socket oldest = ConnectTo(address_).value();
  SendAll(oldest, "x");
  const Listener::Accepted accepted = handed_.get_future().get();
  handed_ = {};
  std::vector<Socket> silent(20);
  for (Socket& each : silent) each = ConnectTo(address_).value();
  while (!accepted.stranger->cancelled()) std::this_thread::yield();
  EXPECT_EQ(ReceiveAll(silent.front()), "");
  const Socket speaking = ConnectTo(address_).value();
  SendAll(speaking, "y");
  EXPECT_EQ(handed_.get_future().get().first_byte, 'y');
}

}  // namespace
}  // namespace tensord
