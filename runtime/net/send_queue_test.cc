#include "tensord/runtime/net/send_queue.h"

#include <future>
#include <random>

#include "gtest/gtest.h"
#include "tensord/platform/socket_testing.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(SendQueueTest, KeepsTheOrderThroughPartialWrites) {
  std::mt19937 random(1);
  std::string source(1 << 20, '\0');
  for (char& byte : source) byte = static_cast<char>(random());
  const auto owner = std::make_shared<int>();
  SendQueue queue;
  std::string expected;
  for (int i = 0; i < 3000; ++i) {
    const size_t offset = random() % 1000;
    const size_t size = 1 + random() % (2 << random() % 18);
    const std::string_view piece = std::string_view(source).substr(offset, size);
    i % 3 == 0 ? queue.Append(piece) : queue.Borrow(piece, owner);
    expected += piece;
  }
  EXPECT_EQ(queue.size(), expected.size());

  SocketPair ends = SocketPair::Connect();
  Stream stream(std::move(ends.near));
  ASSERT_OK(queue.SendSome(stream));
  EXPECT_GT(queue.size(), 0);  // No socket holds that much.
  auto received = std::async(std::launch::async, ReceiveAll, std::cref(ends.far), expected.size());
  while (queue.size() > 0 && AwaitSendable(stream.socket())) ASSERT_OK(queue.SendSome(stream));
  EXPECT_TRUE(received.get() == expected);
  EXPECT_EQ(owner.use_count(), 1);

  stream.socket().Break();
  queue.Append("more");
  EXPECT_ERROR(queue.SendSome(stream), kUnavailable, "");
}

}  // namespace
}  // namespace tensord
