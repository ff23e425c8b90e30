#include "tensord/runtime/net/tls_records.h"

#include <algorithm>
#include <cstring>

#include "openssl/ssl.h"

namespace tensord {
namespace {

// 32 records, for one system call and one wake-up of the peer. Small messages touch few pages.
constexpr size_t kBufferBytes = size_t{528} << 10;
// The most that a record's header, nonce, type and tag add to its text.
constexpr size_t kMaxOverheadBytes = 32;
// The cipher is fastest on long runs, so shorter parts are joined first.
constexpr size_t kMinRunBytes = 2048;
constexpr size_t kHandshakeHeaderBytes = 4;
constexpr size_t kMaxTicketBytes = size_t{132} << 10;

size_t BigEndian(std::string_view bytes) {
  size_t number = 0;
  for (const char byte : bytes) number = number << 8 | static_cast<uint8_t>(byte);
  return number;
}

absl::Status Broken(std::string_view cause) { return Unavailable("TLS failed: ", cause); }

absl::Status StatusOfAlert(std::string_view alert) {
  if (alert.size() != 2) return Broken("an alert is malformed");
  if (alert[1] == SSL_AD_CLOSE_NOTIFY) return Unavailable("The connection was closed");
  return Unavailable("TLS failed: the peer has sent the alert ",
                     SSL_alert_desc_string_long(static_cast<uint8_t>(alert[1])));
}

}  // namespace

TlsRecordWriter::TlsRecordWriter(TlsKey key, size_t max_text_bytes)
    : key_(std::move(key)), max_text_bytes_(max_text_bytes), buffer_(new char[kBufferBytes]) {}

absl::StatusOr<TlsRecordWriter::Written> TlsRecordWriter::Write(TlsContent type,
                                                                absl::Span<const iovec> parts) {
  const size_t most = kBufferBytes / (max_text_bytes_ + kMaxOverheadBytes) * max_text_bytes_;
  size_t total = 0;
  for (const iovec& part : parts) total = std::min(most, total + part.iov_len);
  char* next = buffer_.get();
  absl::Span<const char> part;
  for (size_t taken = 0; taken < total; taken += max_text_bytes_) {
    const size_t text_bytes = std::min(total - taken, max_text_bytes_);
    const size_t size = text_bytes + (key_.is_tls13() ? 1 : 0);
    const size_t length = key_.prefix_bytes() - kTlsHeaderBytes + size + Aead::kTagBytes;
    // TLS 1.3 shows every record as 1.2's data, and has the true type after the text.
    const char header[] = {static_cast<char>(key_.is_tls13() ? TlsContent::kData : type), 3, 3,
                           static_cast<char>(length >> 8), static_cast<char>(length)};
    std::copy_n(header, kTlsHeaderBytes, next);
    Aead& aead = key_.BeginSealing(next, size);
    char* joined = next += key_.prefix_bytes();
    for (size_t left = text_bytes; left > 0;) {
      for (; part.empty(); parts.remove_prefix(1)) {
        part = {static_cast<const char*>(parts.front().iov_base), parts.front().iov_len};
      }
      const size_t count = std::min(left, part.size());
      if (count < kMinRunBytes) {
        std::copy_n(part.data(), count, next);
      } else {
        aead.Encrypt(joined, next - joined, joined);
        aead.Encrypt(part.data(), count, next);
        joined = next + count;
      }
      next += count;
      left -= count;
      part.remove_prefix(count);
    }
    if (key_.is_tls13()) *next++ = static_cast<char>(type);
    aead.Encrypt(joined, next - joined, joined);
    if (!aead.WriteTag(next)) return Broken("a record cannot be encrypted");
    next += Aead::kTagBytes;
  }
  return Written{{buffer_.get(), static_cast<size_t>(next - buffer_.get())}, total};
}

absl::StatusOr<std::string_view> TlsRecordWriter::UpdateKey() {
  char message[] = {SSL3_MT_KEY_UPDATE, 0, 0, 1, SSL_KEY_UPDATE_NOT_REQUESTED};
  ASSIGN_OR_RETURN(const Written written,
                   Write(TlsContent::kHandshake, {{message, sizeof message}}));
  RETURN_IF_ERROR(key_.Update());
  return written.records;
}

TlsRecordReader::TlsRecordReader(TlsKey key)
    : key_(std::move(key)), buffer_(new char[kBufferBytes]) {}

iovec TlsRecordReader::Room() {
  end_ -= begin_;
  std::memmove(buffer_.get(), buffer_.get() + std::exchange(begin_, 0), end_);
  return {buffer_.get() + end_, kBufferBytes - end_};
}

size_t TlsRecordReader::Read(absl::Span<char> to) {
  size_t filled = 0;
  while (true) {
    const size_t copied = data_.copy(to.data() + filled, to.size() - filled);
    data_.remove_prefix(copied);
    filled += copied;
    const bool is_full = !data_.empty() || (filled > 0 && filled == to.size());
    if (is_full || !failure_.ok() || end_ - begin_ < kTlsHeaderBytes) return filled;
    const size_t record_bytes = kTlsHeaderBytes + BigEndian({&buffer_[begin_ + 3], 2});
    if (record_bytes < key_.prefix_bytes() + Aead::kTagBytes ||
        record_bytes > key_.prefix_bytes() + kMaxTlsTextBytes + 1 + Aead::kTagBytes) {
      failure_ = Broken("a record has an impossible size");
    } else if (record_bytes <= end_ - begin_) {
      const absl::StatusOr<size_t> placed = Open(record_bytes, to.subspan(filled));
      failure_ = placed.status();
      filled += placed.value_or(0);
    } else {
      return filled;
    }
  }
}

absl::StatusOr<size_t> TlsRecordReader::Open(size_t record_bytes, absl::Span<char> to) {
  char* const record = &buffer_[std::exchange(begin_, begin_ + record_bytes)];
  char* const start = record + key_.prefix_bytes();
  std::string_view text(start, record_bytes - key_.prefix_bytes() - Aead::kTagBytes);
  // The last byte stays here, since in TLS 1.3 it is no data.
  size_t placed = std::min(to.size(), std::max<size_t>(text.size(), 1) - 1);
  if (placed < kMinRunBytes) placed = 0;
  Aead& aead = key_.BeginOpening(record, text.size());
  aead.Decrypt(start, placed, to.data());
  aead.Decrypt(start + placed, text.size() - placed, start + placed);
  if (!aead.CheckTag(start + text.size())) {
    std::fill_n(to.data(), placed, 0);
    return Broken("a record is forged or damaged");
  }

  auto type = TlsContent{record[0]};
  if (key_.is_tls13()) {
    // Anything but data without padding needs all of its text.
    if (placed > 0 && TlsContent{text.back()} != TlsContent::kData) {
      std::copy_n(to.data(), std::exchange(placed, 0), start);
    }
    const size_t last = text.find_last_not_of('\0');
    if (type != TlsContent::kData || last == text.npos) return Broken("a record has no type");
    type = TlsContent{text[last]};
    text = text.substr(0, last);
  }
  if (type == TlsContent::kData && handshake_.empty()) {
    data_ = text.substr(placed);
    return placed;
  }
  if (type == TlsContent::kAlert) return StatusOfAlert(text);
  if (type != TlsContent::kHandshake) return Broken("a record has an unexpected type");
  if (!key_.is_tls13()) return Broken("the peer has begun another handshake");
  RETURN_IF_ERROR(OnHandshake(text));
  return 0;
}

// Tickets are for resuming a session, which tensord never does.
absl::Status TlsRecordReader::OnHandshake(std::string_view text) {
  std::string_view rest = handshake_.append(text);
  while (rest.size() >= kHandshakeHeaderBytes) {
    const size_t size = BigEndian(rest.substr(1, 3));
    const bool is_update = rest[0] == SSL3_MT_KEY_UPDATE && size == 1;
    if (!is_update && (rest[0] != SSL3_MT_NEWSESSION_TICKET || size > kMaxTicketBytes)) {
      return Broken("an unexpected message has followed the handshake");
    }
    if (rest.size() < kHandshakeHeaderBytes + size) break;
    const size_t request = BigEndian(rest.substr(kHandshakeHeaderBytes, is_update ? 1 : 0));
    rest.remove_prefix(kHandshakeHeaderBytes + size);
    if (!is_update) continue;
    if (!rest.empty() || request > SSL_KEY_UPDATE_REQUESTED) return Broken("a bad KeyUpdate");
    has_key_request_ |= request == SSL_KEY_UPDATE_REQUESTED;
    RETURN_IF_ERROR(key_.Update());
  }
  handshake_.erase(0, handshake_.size() - rest.size());
  return absl::OkStatus();
}

}  // namespace tensord
