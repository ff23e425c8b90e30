// TLS's records after the handshake. OpenSSL would copy each into and out of buffers of its own.
// These encrypt a tensor from where it lies and decrypt it into place.
#ifndef TENSORD_RUNTIME_NET_TLS_RECORDS_H_
#define TENSORD_RUNTIME_NET_TLS_RECORDS_H_

#include <sys/uio.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "absl/types/span.h"
#include "tensord/runtime/net/tls_key.h"

namespace tensord {

enum class TlsContent : char { kAlert = 21, kHandshake = 22, kData = 23 };
inline constexpr size_t kMaxTlsTextBytes = size_t{16} << 10;

// The records that a call gives last until the next call.
class TlsRecordWriter {
 public:
  struct Written {
    std::string_view records;
    size_t num_taken;
  };

  TlsRecordWriter(TlsKey key, size_t max_text_bytes);

  const TlsKey& key() const { return key_; }

  // Makes records of the first bytes of `parts`.
  absl::StatusOr<Written> Write(TlsContent type, absl::Span<const iovec> parts);
  // For TLS 1.3. Gives the record that tells the peer.
  absl::StatusOr<std::string_view> UpdateKey();

 private:
  TlsKey key_;
  const size_t max_text_bytes_;
  const std::unique_ptr<char[]> buffer_;
};

class TlsRecordReader {
 public:
  explicit TlsRecordReader(TlsKey key);

  // Where to put more of the connection's bytes, once Read has given too few.
  iovec Room();
  void Add(size_t count) { end_ += count; }

  // Gives data for as long as there are whole records and no failure, and returns how much. It may
  // overwrite the rest of `to`.
  size_t Read(absl::Span<char> to);
  const absl::Status& failure() const { return failure_; }
  // What the next Read will begin with. Even a Read into nothing finds some, if it has come.
  std::string_view data() const { return data_; }
  // Whether the peer has asked for a new key in the other direction, since the last call.
  bool TakeKeyRequest() { return std::exchange(has_key_request_, false); }

 private:
  // Decrypts the first record, and returns how much of its data went to `to` and not to `data_`.
  absl::StatusOr<size_t> Open(size_t record_bytes, absl::Span<char> to);
  absl::Status OnHandshake(std::string_view text);

  TlsKey key_;
  const std::unique_ptr<char[]> buffer_;
  size_t begin_ = 0;  // Of the records that are yet to be opened.
  size_t end_ = 0;
  std::string_view data_;
  std::string handshake_;  // The start of a message that spans records.
  bool has_key_request_ = false;
  absl::Status failure_;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_NET_TLS_RECORDS_H_
