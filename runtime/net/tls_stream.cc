#include "tensord/runtime/net/tls_stream.h"

#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "openssl/bio.h"
#include "openssl/err.h"
#include "openssl/ssl.h"
#include "openssl/x509.h"

namespace tensord {
namespace {

constexpr size_t kHandshakeReadBytes = 4096;

// A client may ask for smaller records (RFC 6066).
size_t MaxTextBytes(const SSL* ssl) {
  const int code = SSL_SESSION_get_max_fragment_length(SSL_get_session(ssl));
  const bool is_limited =
      code >= TLSEXT_max_fragment_length_512 && code <= TLSEXT_max_fragment_length_4096;
  return is_limited ? size_t{256} << code : kMaxTlsTextBytes;
}

}  // namespace

std::string TakeOpenSslError() {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "an unknown error" : reason;
}

// OpenSSL gives TLS 1.3's secrets only as lines for a key log, which end in hexadecimal.
void TlsStream::KeepSecretsOf(SSL_CTX* context) {
  SSL_CTX_set_keylog_callback(context, [](const SSL* ssl, const char* text) {
    const std::string_view line = text;
    const bool of_server = absl::StartsWith(line, "SERVER_TRAFFIC_SECRET_0 ");
    if (!of_server && !absl::StartsWith(line, "CLIENT_TRAFFIC_SECRET_0 ")) return;
    TlsStream& self = *static_cast<TlsStream*>(SSL_get_app_data(ssl));
    TlsSecret& secret = of_server ? self.server_secret_ : self.client_secret_;
    OPENSSL_hexstr2buf_ex(secret.bytes.data(), secret.bytes.size(), &secret.size,
                          text + line.rfind(' ') + 1, '\0');
  });
}

TlsStream::TlsStream(Socket socket, SSL* ssl, uint64_t records_per_key)
    : Stream(std::move(socket)), records_per_key_(records_per_key), ssl_(ssl, SSL_free) {
  SSL_set_app_data(ssl, this);
  SSL_set_bio(ssl, BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
}

absl::StatusOr<bool> TlsStream::Handshake() {
  if (!ssl_) return SendUnsent();
  const absl::StatusOr<bool> has_finished = AdvanceHandshake();
  // After a failure, this tells the peer why.
  BIO* const written = SSL_get_wbio(ssl_.get());
  flight_ = std::string(unsent_) + std::string(BIO_ctrl_pending(written), '\0');
  BIO_read(written, &flight_[unsent_.size()], static_cast<int>(flight_.size() - unsent_.size()));
  unsent_ = flight_;
  absl::StatusOr<bool> has_left = SendUnsent();
  RETURN_IF_ERROR(has_finished.status());
  if (!*has_finished) return has_left.ok() ? false : has_left;
  RETURN_IF_ERROR(BeginRecords());
  return has_left;
}

absl::StatusOr<bool> TlsStream::AdvanceHandshake() {
  SSL* const ssl = ssl_.get();
  ERR_clear_error();
  while (true) {
    const int result = SSL_do_handshake(ssl);
    if (result == 1) return true;
    if (SSL_get_error(ssl, result) != SSL_ERROR_WANT_READ) break;
    char bytes[kHandshakeReadBytes];
    ASSIGN_OR_RETURN(const size_t count, Stream::Receive({{bytes, sizeof bytes}}));
    if (count == 0) return false;
    if (BIO_write(SSL_get_rbio(ssl), bytes, static_cast<int>(count)) <= 0) break;
  }
  std::string reason = TakeOpenSslError();
  if (const auto verdict = SSL_get_verify_result(ssl); verdict != X509_V_OK) {
    absl::StrAppend(&reason, ": ", X509_verify_cert_error_string(verdict));
  }
  return absl::UnauthenticatedError("TLS failed: " + reason);
}

absl::Status TlsStream::BeginRecords() {
  const auto key_of = [&](bool server) {
    return TlsKey::Create(ssl_.get(), server, server ? server_secret_ : client_secret_);
  };
  const bool is_server = SSL_is_server(ssl_.get()) == 1;
  ASSIGN_OR_RETURN(TlsKey own, key_of(is_server));
  ASSIGN_OR_RETURN(TlsKey peers, key_of(!is_server));
  writer_.emplace(std::move(own), MaxTextBytes(ssl_.get()));
  const iovec room = reader_.emplace(std::move(peers)).Room();
  size_t count = 0;  // Of the bytes that came behind the handshake's last.
  BIO_read_ex(SSL_get_rbio(ssl_.get()), room.iov_base, room.iov_len, &count);
  reader_->Add(count);
  client_secret_ = server_secret_ = {};
  ssl_ = nullptr;
  return absl::OkStatus();
}

absl::StatusOr<size_t> TlsStream::Send(absl::Span<const iovec> parts) {
  ASSIGN_OR_RETURN(const bool has_room, SendUnsent());
  if (!has_room) return 0;
  const TlsKey& key = writer_->key();
  if (must_update_key_.exchange(false) ||
      (key.is_tls13() && key.num_records() >= records_per_key_)) {
    ASSIGN_OR_RETURN(unsent_, writer_->UpdateKey());
    ASSIGN_OR_RETURN(const bool has_left, SendUnsent());
    if (!has_left) return 0;
  }
  ASSIGN_OR_RETURN(const auto written, writer_->Write(TlsContent::kData, parts));
  unsent_ = written.records;
  RETURN_IF_ERROR(SendUnsent().status());
  return written.num_taken;
}

absl::StatusOr<bool> TlsStream::SendUnsent() {
  while (!unsent_.empty()) {
    ASSIGN_OR_RETURN(const size_t count,
                     Stream::Send({{const_cast<char*>(unsent_.data()), unsent_.size()}}));
    if (count == 0) return false;
    unsent_.remove_prefix(count);
  }
  return true;
}

absl::StatusOr<size_t> TlsStream::Fill(absl::Span<char> to, bool& is_drained) {
  for (size_t filled = 0;;) {
    filled += reader_->Read(to.subspan(filled));
    if (reader_->TakeKeyRequest()) must_update_key_ = true;
    if (to.empty() ? !reader_->data().empty() : filled == to.size()) return filled;
    const absl::Status& failure = reader_->failure().ok() ? socket_failure_ : reader_->failure();
    // A failure is kept, so the bytes that came before it can be given first.
    if (!failure.ok() && filled == 0) return failure;
    if (!failure.ok() || is_drained) return filled;
    const iovec room = reader_->Room();
    const absl::StatusOr<size_t> count = Stream::Receive({room});
    socket_failure_ = count.status();
    is_drained = count.value_or(0) < room.iov_len;
    reader_->Add(count.value_or(0));
  }
}

absl::StatusOr<size_t> TlsStream::Receive(absl::Span<const iovec> parts) {
  size_t total = 0;
  bool is_drained = false;
  for (const iovec& part : parts) {
    if (part.iov_len == 0) continue;
    const auto count = Fill({static_cast<char*>(part.iov_base), part.iov_len}, is_drained);
    if (!count.ok() && total == 0) return count.status();
    total += count.value_or(0);
    if (count.value_or(0) < part.iov_len) break;
  }
  return total;
}

absl::StatusOr<char> TlsStream::Peek() {
  bool is_drained = false;
  RETURN_IF_ERROR(Fill({}, is_drained).status());
  if (reader_->data().empty()) return NotFound();
  return reader_->data().front();
}

}  // namespace tensord
