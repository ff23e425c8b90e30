#include "tensord/runtime/net/tls_stream.h"

#include <fstream>
#include <random>
#include <string>
#include <thread>

#include "gtest/gtest.h"
#include "tensord/platform/socket_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/net/send_queue.h"
#include "tensord/runtime/testing/tls_testing.h"

namespace tensord {
namespace {

class TlsStreamTest : public testing::Test {
 protected:
  // The outcomes of the client's handshake and of the server's.
  std::pair<absl::Status, absl::Status> Connect(const TlsContext& client, const TlsContext& server,
                                                std::string_view address = "localhost:1") {
    SocketPair ends = SocketPair::Connect();
    client_ = client.Connect(std::move(ends.near), address).value();
    server_ = server.Accept(std::move(ends.far)).value();
    absl::StatusOr<bool> near = false;
    absl::StatusOr<bool> far = false;
    while (!near.value_or(true) || !far.value_or(true)) {
      if (near.ok()) near = client_->Handshake();
      if (far.ok()) far = server_->Handshake();
    }
    return {near.status(), far.status()};
  }

  const TlsFiles files_ = WriteSelfSignedIdentity("member");
  // So that the tests pass through many keys.
  const std::shared_ptr<TlsContext> member_ =
      TlsContext::Create(files_, /*records_per_key=*/7).value();
  std::unique_ptr<Stream> client_;
  std::unique_ptr<Stream> server_;
};

void SendInParts(Stream& stream, std::string_view bytes) {
  std::mt19937 random(1);
  SendQueue queue;
  while (!bytes.empty()) {
    const std::string_view part = bytes.substr(0, 1 + random() % (2 << random() % 19));
    queue.Borrow(part, std::make_shared<int>());
    bytes.remove_prefix(part.size());
  }
  while ((queue.size() > 0 || stream.has_unsent_bytes()) && AwaitSendable(stream.socket())) {
    ASSERT_OK(queue.SendSome(stream));
  }
}

// It waits for the socket only after a short read, as a Connection does.
std::string ReceiveInParts(Stream& stream, size_t size) {
  std::mt19937 random(2);
  std::string bytes(size, '\0');
  for (size_t filled = 0; filled < size;) {
    const size_t wanted = std::min<size_t>(size - filled, 1 + random() % (2 << random() % 19));
    const size_t first = wanted / 2;
    const size_t count =
        stream.Receive({{&bytes[filled], first}, {&bytes[filled + first], wanted - first}}).value();
    filled += count;
    if (count < wanted) AwaitReceivable(stream.socket());
  }
  return bytes;
}

TEST_F(TlsStreamTest, CarriesBytesBothWaysAtOnce) {
  ASSERT_OK(Connect(*member_, *member_).second);
  std::mt19937 random(3);
  std::string bytes(8 << 20, '\0');
  for (size_t i = 0; i < bytes.size(); i += 7) bytes[i] = static_cast<char>(random());
  std::vector<std::thread> threads;
  for (Stream* end : {client_.get(), server_.get()}) {
    threads.emplace_back([&, end] { SendInParts(*end, bytes); });
    threads.emplace_back([&, end] { EXPECT_TRUE(ReceiveInParts(*end, bytes.size()) == bytes); });
  }
  for (std::thread& thread : threads) thread.join();
}

TEST_F(TlsStreamTest, NothingIsSentInPlainTextAndAForgedRecordIsRefused) {
  ASSERT_OK(Connect(*member_, *member_).second);
  SendInParts(*client_, "a secret");
  AwaitReceivable(server_->socket());
  std::string record = ReceiveAll(server_->socket(), server_->socket().unread_bytes());
  EXPECT_EQ(record.find("secret"), std::string::npos);
  record.back() ^= 1;
  SendAll(client_->socket(), record);
  AwaitReceivable(server_->socket());
  EXPECT_ERROR(server_->Peek(), kUnavailable, "TLS failed");
}

TEST_F(TlsStreamTest, TheBytesBeforeTheEndAreGivenFirst) {
  ASSERT_OK(Connect(*member_, *member_).second);
  SendInParts(*client_, "last");
  client_ = nullptr;
  AwaitReceivable(server_->socket());
  EXPECT_EQ(server_->Peek().value(), 'l');
  char bytes[16];
  EXPECT_EQ(server_->Receive({{bytes, sizeof bytes}}).value(), 4);
  AwaitReceivable(server_->socket());
  EXPECT_ERROR(server_->Receive({{bytes, sizeof bytes}}), kUnavailable, "closed");
}

TEST_F(TlsStreamTest, EachEndChecksTheOther) {
  EXPECT_OK(Connect(*member_, *member_, "LocalHost.:1").first);
  EXPECT_ERROR(Connect(*member_, *member_, "other:1").first, kUnauthenticated, "hostname mismatch");
  EXPECT_ERROR(Connect(*member_, *member_, "[::1]:1").first, kUnauthenticated,
               "IP address mismatch");
  EXPECT_ERROR(member_->Connect(Socket(), ".:1"), kUnavailable, "No certificate");
  TlsFiles files = WriteSelfSignedIdentity("stranger");
  files.ca = files_.ca;
  const std::shared_ptr<TlsContext> stranger = TlsContext::Create(files).value();
  EXPECT_ERROR(Connect(*member_, *stranger).first, kUnauthenticated, "verify failed");
  EXPECT_ERROR(Connect(*stranger, *member_).second, kUnauthenticated, "verify failed");
}

TEST_F(TlsStreamTest, ReloadTakesGoodFilesAndKeepsTheOldOverBadOnes) {
  const std::shared_ptr<TlsContext> old = TlsContext::Create(files_).value();
  std::ofstream(files_.cert, std::ios::app) << "-----BEGIN CERTIFICATE-----\nMIIB";
  EXPECT_ERROR(TlsContext::Create(files_), kInvalidArgument, "cut short");
  member_->Reload();
  EXPECT_OK(Connect(*old, *member_).second);
  WriteSelfSignedIdentity("member");
  member_->Reload();
  EXPECT_OK(Connect(*member_, *member_).second);
  EXPECT_FALSE(Connect(*old, *member_).first.ok());
}

}  // namespace
}  // namespace tensord
