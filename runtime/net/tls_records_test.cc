// The other end is OpenSSL with its own records, as it is in a proxy or in gRPC's library.
#include "tensord/runtime/net/tls_records.h"

#include <csignal>
#include <cstring>
#include <random>
#include <string>
#include <tuple>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "openssl/ssl.h"
#include "tensord/platform/socket_testing.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/net/send_queue.h"
#include "tensord/runtime/testing/tls_testing.h"

namespace tensord {
namespace {

constexpr const char* kUsualSuite = "TLS_AES_128_GCM_SHA256";

class TlsRecordsTest : public testing::Test {
 protected:
  // OpenSSL writes to its socket without MSG_NOSIGNAL.
  TlsRecordsTest() { std::signal(SIGPIPE, SIG_IGN); }

  // The names of TLS 1.2's suites lack the prefix.
  void MakePeer(const char* suite, bool is_server) {
    const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
    SSL_CTX_use_certificate_chain_file(context.get(), files_.cert.c_str());
    SSL_CTX_use_PrivateKey_file(context.get(), files_.key.c_str(), SSL_FILETYPE_PEM);
    SSL_CTX_set_keylog_callback(context.get(), [](const SSL* ssl, const char* line) {
      if (!absl::StartsWith(line, "CLIENT_TRAFFIC_SECRET_0")) return;
      TlsSecret& secret = *static_cast<TlsSecret*>(SSL_get_app_data(ssl));
      OPENSSL_hexstr2buf_ex(secret.bytes.data(), secret.bytes.size(), &secret.size,
                            std::strrchr(line, ' ') + 1, '\0');
    });
    peer_.reset(SSL_new(context.get()), SSL_free);
    SSL_set_app_data(peer(), &client_secret_);
    if (absl::StartsWith(suite, "TLS_")) {
      ASSERT_EQ(SSL_set_ciphersuites(peer(), suite), 1);
    } else {
      SSL_set_max_proto_version(peer(), TLS1_2_VERSION);
      ASSERT_EQ(SSL_set_cipher_list(peer(), suite), 1);
    }
    is_server ? SSL_set_accept_state(peer()) : SSL_set_connect_state(peer());
  }

  void Connect() {
    SocketPair ends = SocketPair::Connect();
    peers_socket_ = std::move(ends.far);
    SSL_set_fd(peer(), peers_socket_.descriptor());
    stream_ = (SSL_is_server(peer()) == 1 ? member_->Connect(std::move(ends.near), "localhost:1")
                                          : member_->Accept(std::move(ends.near)))
                  .value();
    // Ours comes last, so that it may find a ticket behind the handshake.
    for (bool is_over = false; !is_over;) {
      const int result = SSL_do_handshake(peer());
      ASSERT_TRUE(result == 1 || SSL_get_error(peer(), result) == SSL_ERROR_WANT_READ);
      is_over = stream_->Handshake().value() && result == 1;
    }
  }

  // A few dozen KiB at most, which the socket has room for.
  std::string RandomBytes() {
    std::string bytes(1 + random_() % (2 << random_() % 15) + random_() % 2 * 15'000, '\0');
    // Zeros look like padding, and 23 like the type of data.
    for (char& byte : bytes) byte = "\0\0\x17x"[random_() % 4];
    return bytes;
  }

  void PeerWrites(std::string_view bytes) {
    ASSERT_EQ(SSL_write(peer(), bytes.data(), static_cast<int>(bytes.size())), bytes.size());
  }

  void ExpectToReceive(std::string_view expected) {
    std::string bytes(expected.size(), '?');
    for (size_t filled = 0; filled < bytes.size();) {
      const size_t wanted = std::min<size_t>(bytes.size() - filled, 1 + random_() % 30'000);
      const size_t first = random_() % wanted;
      ASSERT_OK_AND_ASSIGN(
          const size_t count,
          stream_->Receive({{&bytes[filled], first}, {&bytes[filled + first], wanted - first}}));
      filled += count;
      if (count < wanted) AwaitReceivable(stream_->socket());
    }
    EXPECT_TRUE(bytes == expected);
  }

  void ExpectPeerToRead(std::string_view expected) {
    SendQueue queue;
    for (std::string_view rest = expected; !rest.empty();) {
      const std::string_view part = rest.substr(0, 1 + random_() % (2 << random_() % 15));
      queue.Borrow(part, std::make_shared<int>());
      rest.remove_prefix(part.size());
    }
    std::string bytes(expected.size(), '?');
    for (size_t filled = 0, count = 0; filled < bytes.size(); filled += std::exchange(count, 0)) {
      ASSERT_OK(queue.SendSome(*stream_));
      const int result = SSL_read_ex(peer(), &bytes[filled], bytes.size() - filled, &count);
      ASSERT_TRUE(result == 1 || SSL_get_error(peer(), result) == SSL_ERROR_WANT_READ);
    }
    EXPECT_TRUE(bytes == expected);
  }

  void ExpectBytesToCross() {
    for (int i = 0; i < 40 && !HasFailure(); ++i) {
      const std::string bytes = RandomBytes();
      PeerWrites(bytes);
      ExpectToReceive(bytes);
      ExpectPeerToRead(RandomBytes());
    }
  }

  absl::Status AwaitFailure() {
    while (true) {
      char bytes[64];
      ASSIGN_OR_RETURN(const size_t count, stream_->Receive({{bytes, sizeof bytes}}));
      if (count > 0 || !AwaitReceivable(stream_->socket())) return absl::OkStatus();
    }
  }

  // Connects, and sends records that OpenSSL would not make, under the key of its client.
  void Forge(const std::vector<std::pair<TlsContent, std::string>>& records) {
    MakePeer(kUsualSuite, /*is_server=*/false);
    Connect();
    TlsRecordWriter writer(TlsKey::Create(peer(), false, client_secret_).value(), kMaxTlsTextBytes);
    for (auto [type, text] : records) {
      SendAll(peers_socket_, writer.Write(type, {{text.data(), text.size()}}).value().records);
    }
  }

  SSL* peer() const { return peer_.get(); }

  const TlsFiles files_ = WriteSelfSignedIdentity("member");
  const std::shared_ptr<TlsContext> member_ =
      TlsContext::Create(files_, /*records_per_key=*/7).value();
  std::mt19937 random_{1};
  TlsSecret client_secret_;
  std::shared_ptr<SSL> peer_;
  Socket peers_socket_;
  std::unique_ptr<Stream> stream_;
};

TEST_F(TlsRecordsTest, AgreesWithOpenSslOnEverySuiteInBothRoles) {
  for (const char* suite : {"TLS_AES_128_GCM_SHA256", "TLS_AES_256_GCM_SHA384",
                            "TLS_CHACHA20_POLY1305_SHA256", "ECDHE-ECDSA-AES128-GCM-SHA256",
                            "ECDHE-ECDSA-AES256-GCM-SHA384", "ECDHE-ECDSA-CHACHA20-POLY1305"}) {
    for (const bool is_server : {false, true}) {
      SCOPED_TRACE(absl::StrCat(suite, is_server ? " as a client" : " as a server"));
      MakePeer(suite, is_server);
      Connect();
      EXPECT_STREQ(SSL_get_cipher_name(peer()), suite);
      ExpectBytesToCross();
      SSL_shutdown(peer());
      EXPECT_ERROR(AwaitFailure(), kUnavailable, "closed");
    }
  }
}

TEST_F(TlsRecordsTest, PaddingIsDropped) {
  for (const size_t block : {16, 8192}) {
    MakePeer(kUsualSuite, /*is_server=*/false);
    ASSERT_EQ(SSL_set_block_padding(peer(), block), 1);
    Connect();
    ExpectBytesToCross();
  }
}

TEST_F(TlsRecordsTest, AClientGetsTheSmallRecordsThatItAsksFor) {
  MakePeer(kUsualSuite, /*is_server=*/false);
  ASSERT_EQ(SSL_set_tlsext_max_fragment_length(peer(), TLSEXT_max_fragment_length_512), 1);
  Connect();
  ExpectBytesToCross();
}

TEST_F(TlsRecordsTest, KeysAreReplacedWhenThePeerAsksAndWhenTheyAreWorn) {
  MakePeer(kUsualSuite, /*is_server=*/false);
  Connect();
  int num_updates = 0;
  SSL_set_msg_callback_arg(peer(), &num_updates);
  SSL_set_msg_callback(peer(), [](int is_sent, int /*version*/, int type, const void* /*bytes*/,
                                  size_t /*size*/, SSL* /*ssl*/, void* count) {
    if (is_sent == 0 && type == SSL3_RT_HANDSHAKE) ++*static_cast<int*>(count);
  });
  for (const int request : {SSL_KEY_UPDATE_NOT_REQUESTED, SSL_KEY_UPDATE_REQUESTED}) {
    ASSERT_EQ(SSL_key_update(peer(), request), 1);
    PeerWrites("new key");
    ExpectToReceive("new key");
    ExpectPeerToRead("x");
    EXPECT_EQ(num_updates, request);
  }
  for (int i = 0; i < 7; ++i) ExpectPeerToRead("x");
  EXPECT_EQ(num_updates, 2);
}

TEST_F(TlsRecordsTest, RenegotiationIsRefused) {
  MakePeer("ECDHE-ECDSA-AES128-GCM-SHA256", /*is_server=*/false);
  Connect();
  ASSERT_EQ(SSL_renegotiate(peer()), 1);
  SSL_do_handshake(peer());
  EXPECT_ERROR(AwaitFailure(), kUnavailable, "another handshake");
}

TEST_F(TlsRecordsTest, NoChangedOrRepeatedRecordIsGiven) {
  for (const char* suite : {kUsualSuite, "ECDHE-ECDSA-AES128-GCM-SHA256"}) {
    // Bytes of the header, of 1.2's nonce, of the text and of the tag. The last case repeats.
    for (const int changed : {0, 1, 2, 4, 5, 12, 13, 2000, 4010, 4021, -1}) {
      SCOPED_TRACE(absl::StrCat(suite, " ", changed));
      MakePeer(suite, /*is_server=*/false);
      Connect();
      PeerWrites(std::string(4000, 'x'));
      AwaitReceivable(stream_->socket());
      std::string record = ReceiveAll(stream_->socket(), stream_->socket().unread_bytes());
      if (changed >= 0) record[changed] ^= 1;
      SendAll(peers_socket_, record + record);
      if (changed < 0) ExpectToReceive(std::string(4000, 'x'));
      std::string bytes(8000, '?');
      absl::StatusOr<size_t> count;
      while ((count = stream_->Receive({{bytes.data(), bytes.size()}})).ok()) ASSERT_EQ(*count, 0);
      EXPECT_ERROR(count, kUnavailable, "forged");
      EXPECT_EQ(bytes.find("xxxx"), std::string::npos);
      EXPECT_ERROR(stream_->Peek(), kUnavailable, "forged");
    }
  }
}

TEST_F(TlsRecordsTest, ARecordOfAnImpossibleSizeIsRefusedByItsHeader) {
  for (const char* size : {"\x00\x0f", "\x40\x12", "\xff\xff"}) {
    Forge({});
    SendAll(peers_socket_, "\x17\x03\x03" + std::string(size, 2));
    EXPECT_ERROR(AwaitFailure(), kUnavailable, "impossible size");
  }
}

TEST_F(TlsRecordsTest, TicketsMaySpanAndShareRecords) {
  const std::string ticket = std::string("\x04\x00\x50\x00", 4) + std::string(0x5000, 't');
  Forge({{TlsContent::kHandshake, ticket.substr(0, 2)},
         {TlsContent::kHandshake, ticket.substr(2) + ticket},
         {TlsContent::kData, std::string(5000, 'd')}});
  ExpectToReceive(std::string(5000, 'd'));
}

TEST_F(TlsRecordsTest, WhatBreaksTheProtocolIsNamed) {
  using namespace std::string_literals;  // NOLINT(google-build-using-namespace)
  const std::string update = "\x18\0\0\x01\0"s;
  for (const auto& [type, text, cause] : {
           std::tuple(TlsContent::kHandshake, update + update, "bad KeyUpdate"),
           std::tuple(TlsContent::kHandshake, "\x18\0\0\x01\x02"s, "bad KeyUpdate"),
           std::tuple(TlsContent::kHandshake, "\x0d\0\0\0"s, "unexpected message"),
           std::tuple(TlsContent::kHandshake, "\x04\xff\xff\xff"s, "unexpected message"),
           std::tuple(TlsContent::kHandshake, "\x04\0"s, "unexpected type"),
           std::tuple(TlsContent::kAlert, "\x02\x30"s, "unknown CA"),
           std::tuple(TlsContent::kAlert, "\x02"s, "malformed"),
           std::tuple(TlsContent{20}, "\x01"s, "unexpected type"),
           std::tuple(TlsContent{0}, "\0\0"s, "no type"),
       }) {
    Forge({{type, text}, {TlsContent::kData, "data"}});
    EXPECT_ERROR(AwaitFailure(), kUnavailable, cause);
  }
}

}  // namespace
}  // namespace tensord
