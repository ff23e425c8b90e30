#include "tensord/runtime/net/tls_stream.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "openssl/bio.h"
#include "openssl/err.h"
#include "openssl/ssl.h"
#include "openssl/x509.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

constexpr size_t kRecordBytes = size_t{16} << 10;
// Enough to be worth a system call, and little enough to stay in the cache until then.
constexpr size_t kBytesPerTurn = size_t{256} << 10;

}  // namespace

// How OpenSSL reaches the socket, with the lock held. It reads the socket itself, which spares a
// copy, and writes to a buffer, which spares a system call for each record.
struct TlsStream::Bio {
  static TlsStream& Of(BIO* bio) { return *static_cast<TlsStream*>(BIO_get_data(bio)); }

  static int Read(BIO* bio, char* to, size_t size, size_t* count) ABSL_NO_THREAD_SAFETY_ANALYSIS {
    TlsStream& self = Of(bio);
    BIO_clear_retry_flags(bio);
    const absl::StatusOr<size_t> received =
        self.is_drained_ ? 0 : self.Stream::Receive({{to, size}});
    self.failure_.Update(received.status());
    *count = received.value_or(0);
    self.is_drained_ = *count < size;
    if (received.ok() && *count == 0) BIO_set_retry_read(bio);
    return *count > 0 ? 1 : 0;
  }

  static int Write(BIO* bio, const char* bytes, size_t size, size_t* count) {
    *count = size;
    const auto append = [&]() ABSL_NO_THREAD_SAFETY_ANALYSIS {
      Of(bio).encrypted_.append(bytes, size);
    };
    return CatchExceptions(append).ok() ? 1 : 0;
  }

  // NOLINTNEXTLINE(google-runtime-int): OpenSSL's signature.
  static long Control(BIO* /*bio*/, int command, long /*number*/, void* /*data*/) {
    return command == BIO_CTRL_FLUSH ? 1 : 0;
  }

  static BIO* New(TlsStream& stream) {
    static const BIO_METHOD* const method = [] {
      BIO_METHOD* made = BIO_meth_new(BIO_get_new_index() | BIO_TYPE_SOURCE_SINK, "tensord");
      BIO_meth_set_read_ex(made, Read);
      BIO_meth_set_write_ex(made, Write);
      BIO_meth_set_ctrl(made, Control);
      return made;
    }();
    BIO* const bio = BIO_new(method);
    if (bio != nullptr) BIO_set_data(bio, &stream);
    return bio;
  }
};

std::string TakeOpenSslError() {
  const char* const reason = ERR_reason_error_string(ERR_peek_last_error());
  ERR_clear_error();
  return reason == nullptr ? "an unknown error" : reason;
}

TlsStream::TlsStream(Socket socket, SSL* ssl, uint64_t records_per_key)
    : Stream(std::move(socket)), records_per_key_(records_per_key), ssl_(ssl) {
  BIO* const bio = Bio::New(*this);
  SSL_set_bio(ssl_, bio, bio);
  SSL_set_read_ahead(ssl_, 1);
  SSL_set_default_read_buffer_len(ssl_, kBytesPerTurn / 2);
}

TlsStream::~TlsStream() { SSL_free(ssl_); }

absl::Status TlsStream::CheckFailure(int result) {
  const int error = SSL_get_error(ssl_, result);
  if (error == SSL_ERROR_WANT_READ) return absl::OkStatus();
  std::string reason = TakeOpenSslError();
  if (const auto verdict = SSL_get_verify_result(ssl_); verdict != X509_V_OK) {
    absl::StrAppend(&reason, ": ", X509_verify_cert_error_string(verdict));
  }
  if (error == SSL_ERROR_ZERO_RETURN) failure_.Update(Unavailable("The connection was closed"));
  failure_.Update(absl::Status(
      has_shaken_hands_ ? absl::StatusCode::kUnavailable : absl::StatusCode::kUnauthenticated,
      "TLS failed: " + reason));
  return failure_;
}

absl::StatusOr<bool> TlsStream::Handshake() {
  MutexLock lock(mu_);
  is_drained_ = false;
  ERR_clear_error();
  const int result = SSL_do_handshake(ssl_);
  const absl::Status outcome = result == 1 ? absl::OkStatus() : CheckFailure(result);
  sending_ += std::exchange(encrypted_, {});  // After a failure, that tells the peer why.
  const absl::StatusOr<bool> has_left = SendEncrypted();
  RETURN_IF_ERROR(outcome);
  RETURN_IF_ERROR(has_left.status());
  has_shaken_hands_ = result == 1;
  return has_shaken_hands_ && *has_left;
}

absl::StatusOr<size_t> TlsStream::Send(absl::Span<const iovec> parts) {
  ASSIGN_OR_RETURN(const bool has_room, SendEncrypted());
  if (!has_room) return 0;
  size_t taken = 0;
  {
    MutexLock lock(mu_);
    // So only one of the two buffers ever grows.
    sending_ += std::exchange(encrypted_, {});
    sending_.swap(encrypted_);
    ASSIGN_OR_RETURN(taken, Encrypt(parts));
    sending_.swap(encrypted_);
  }
  RETURN_IF_ERROR(SendEncrypted().status());
  return taken;
}

absl::StatusOr<bool> TlsStream::SendEncrypted() {
  while (has_unsent_bytes()) {
    ASSIGN_OR_RETURN(const size_t count,
                     Stream::Send({{&sending_[num_sent_], sending_.size() - num_sent_}}));
    if (count == 0) return false;
    num_sent_ += count;
  }
  sending_.clear();
  num_sent_ = 0;
  return true;
}

// Each record costs about as much as a kilobyte, so small parts share one.
absl::StatusOr<size_t> TlsStream::Encrypt(absl::Span<const iovec> parts) {
  RETURN_IF_ERROR(failure_);
  ERR_clear_error();
  char shared[kRecordBytes];
  size_t num_shared = 0;
  size_t taken = 0;
  for (const iovec& part : parts) {
    const char* next = static_cast<const char*>(part.iov_base);
    for (size_t left = part.iov_len; left > 0 && taken < kBytesPerTurn;) {
      const size_t count = std::min(left, kRecordBytes - num_shared);
      if (count == kRecordBytes) {
        RETURN_IF_ERROR(EncryptRecord(next, count));
      } else {
        std::copy_n(next, count, shared + num_shared);
        num_shared += count;
      }
      if (num_shared == kRecordBytes) {
        RETURN_IF_ERROR(EncryptRecord(shared, std::exchange(num_shared, 0)));
      }
      next += count;
      left -= count;
      taken += count;
    }
  }
  if (num_shared > 0) RETURN_IF_ERROR(EncryptRecord(shared, num_shared));
  return taken;
}

absl::Status TlsStream::EncryptRecord(const char* bytes, size_t size) {
  if (++num_records_ % records_per_key_ == 0 && SSL_version(ssl_) >= TLS1_3_VERSION) {
    SSL_key_update(ssl_, SSL_KEY_UPDATE_NOT_REQUESTED);
  }
  size_t count = 0;
  const int result = SSL_write_ex(ssl_, bytes, size, &count);
  if (result == 1) return absl::OkStatus();
  RETURN_IF_ERROR(CheckFailure(result));
  return Unavailable("TLS failed: the peer has begun another handshake");
}

absl::StatusOr<size_t> TlsStream::Receive(absl::Span<const iovec> parts) {
  size_t total = 0;
  ERR_clear_error();
  for (const iovec& part : parts) {
    for (size_t filled = 0; filled < part.iov_len;) {
      MutexLock lock(mu_);
      if (total == 0) is_drained_ = false;
      size_t count = 0;
      const int result = failure_.ok()
                             ? SSL_read_ex(ssl_, static_cast<char*>(part.iov_base) + filled,
                                           part.iov_len - filled, &count)
                             : 0;
      if (result != 1) {
        // A failure is kept, so the bytes that came before it can be given first.
        absl::Status status = failure_.ok() ? CheckFailure(result) : failure_;
        ERR_clear_error();
        if (status.ok() || total > 0) return total;
        return status;
      }
      filled += count;
      total += count;
    }
  }
  return total;
}

absl::StatusOr<char> TlsStream::Peek() {
  MutexLock lock(mu_);
  is_drained_ = false;
  ERR_clear_error();
  char byte = 0;
  const int result = SSL_peek(ssl_, &byte, 1);
  if (result == 1) return byte;
  RETURN_IF_ERROR(CheckFailure(result));
  return NotFound();
}

}  // namespace tensord
