// The input is a cipher suite's number, and then parts: a byte, a size of two bytes, and so many
// more. With the first byte's top bit a part goes on the wire as it is. Otherwise it is sent as
// genuine records of that type, as by a peer that has the keys.
#include <algorithm>
#include <array>
#include <memory>
#include <string>
#include <vector>

#include "absl/log/check.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "openssl/ssl.h"
#include "tensord/runtime/net/tls_records.h"
#include "tensord/runtime/testing/tls_testing.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

constexpr std::array kSuites = {"TLS_AES_128_GCM_SHA256", "TLS_CHACHA20_POLY1305_SHA256",
                                "ECDHE-ECDSA-AES128-GCM-SHA256", "ECDHE-ECDSA-CHACHA20-POLY1305"};
constexpr char kRaw = '\x80';
constexpr char kUpdateKey = 'k';

std::shared_ptr<SSL> ShakeHands(const char* suite) {
  const TlsFiles files = WriteSelfSignedIdentity("fuzzer");
  const std::shared_ptr<SSL_CTX> context(SSL_CTX_new(TLS_method()), SSL_CTX_free);
  SSL_CTX_use_certificate_chain_file(context.get(), files.cert.c_str());
  SSL_CTX_use_PrivateKey_file(context.get(), files.key.c_str(), SSL_FILETYPE_PEM);
  if (absl::StartsWith(suite, "TLS_")) {
    SSL_CTX_set_ciphersuites(context.get(), suite);
  } else {
    SSL_CTX_set_max_proto_version(context.get(), TLS1_2_VERSION);
    SSL_CTX_set_cipher_list(context.get(), suite);
  }
  const std::shared_ptr<SSL> client(SSL_new(context.get()), SSL_free);
  std::shared_ptr<SSL> server(SSL_new(context.get()), SSL_free);
  BIO* near = nullptr;
  BIO* far = nullptr;
  BIO_new_bio_pair(&near, 0, &far, 0);
  SSL_set_bio(client.get(), near, near);
  SSL_set_bio(server.get(), far, far);
  for (int flight = 0; flight < 3; ++flight) {
    SSL_connect(client.get());
    SSL_accept(server.get());
  }
  CHECK(SSL_is_init_finished(server.get()));
  return server;
}

TlsKey KeyOf(size_t suite) {
  static auto& sessions = *new std::array<std::shared_ptr<SSL>, kSuites.size()>();
  if (!sessions[suite]) sessions[suite] = ShakeHands(kSuites[suite]);
  TlsSecret secret;
  if (absl::StartsWith(kSuites[suite], "TLS_")) secret.size = 32;  // TLS 1.2 has none.
  return TlsKey::Create(sessions[suite].get(), /*of_server=*/false, secret).value();
}

std::string Part(char kind, const std::string& bytes) {
  const std::string head = {kind, static_cast<char>(bytes.size() >> 8),
                            static_cast<char>(bytes.size())};
  return head + bytes;
}

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  if (input.empty()) return InvalidArgument("No suite");
  const size_t suite = static_cast<uint8_t>(input[0]) % kSuites.size();
  std::string buffer(1 + input.size() * 7 % 20'000, '\0');
  TlsRecordWriter writer(KeyOf(suite), kMaxTlsTextBytes);
  TlsRecordReader reader(KeyOf(suite));
  std::string sent;
  std::string received;
  bool is_only_data = true;
  for (input.remove_prefix(1); input.size() >= 3 && reader.failure().ok();) {
    const char kind = input[0];
    std::string part(
        input.substr(3, static_cast<uint8_t>(input[1]) << 8 | static_cast<uint8_t>(input[2])));
    input.remove_prefix(3 + part.size());
    std::string_view wire = part;
    if (kind == kUpdateKey && writer.key().is_tls13()) {
      wire = writer.UpdateKey().value();
    } else if ((kind & kRaw) == 0) {
      wire = writer.Write(TlsContent{kind}, {{part.data(), part.size()}}).value().records;
      if (TlsContent{kind} == TlsContent::kData) sent += part;
      // To TLS 1.3 the type zero is padding, so the part's own last byte is the type.
      is_only_data &= kind != 0;
    }
    const iovec room = reader.Room();
    CHECK_GE(room.iov_len, wire.size());
    reader.Add(wire.copy(static_cast<char*>(room.iov_base), wire.size()));
    while (const size_t count = reader.Read(absl::MakeSpan(buffer)))
      received.append(buffer, 0, count);
  }
  // Nothing is delivered that was not sent.
  if (is_only_data) CHECK(absl::StartsWith(sent, received));
  RETURN_IF_ERROR(reader.failure());
  return sent == received ? absl::OkStatus() : DataLoss("Some data has not come");
}

std::vector<std::string> FuzzSeeds() {
  const char data = static_cast<char>(TlsContent::kData);
  const char handshake = static_cast<char>(TlsContent::kHandshake);
  const std::string talk = Part(data, "hello") + Part(data, std::string(3000, '\0'));
  const std::string ticket =
      Part(handshake, {SSL3_MT_NEWSESSION_TICKET, 0, 0}) + Part(handshake, {2, 'a', 'b'});
  std::vector<std::string> seeds;
  for (size_t suite = 0; suite < kSuites.size(); ++suite) {
    const bool is_tls13 = absl::StartsWith(kSuites[suite], "TLS_");
    seeds.push_back(absl::StrCat(std::string(1, static_cast<char>(suite)), talk,
                                 is_tls13 ? ticket + Part(kUpdateKey, "") : "", talk));
  }
  return seeds;
}

}  // namespace tensord
