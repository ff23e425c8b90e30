#include "tensord/runtime/rpc/http2/connection.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <new>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "nghttp2/nghttp2.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

constexpr uint32_t kMaxReceivedFrameBytes = (1 << 24) - 1;
// What a peer may send on a stream ahead of its reader.
constexpr uint32_t kStreamWindowBytes = 8 << 20;
constexpr size_t kReadBytes = size_t{64} << 10;
// A message is still held when its tensors are decoded.
constexpr size_t kCopiesOfMessage = 2;
// So a call cannot end in the read that leaves its message waiting for memory.
static_assert(kCopiesOfMessage * kReadBytes <= Backpressure::kMinBytes);
constexpr size_t kMaxInlineBytes = size_t{4} << 20;
constexpr uint32_t kMaxStreams = 1 << 20;
constexpr uint32_t kMaxStrangersStreams = 100;
constexpr size_t kMaxStrangersUnreadFrames = 1000;
constexpr size_t kMaxStrangersMessageBytes = size_t{4} << 10;

// Work that makes more work runs it afterwards and not within, or a long stream would overflow the
// stack.
void RunInOrder(std::vector<absl::AnyInvocable<void()>> work) {
  thread_local std::vector<absl::AnyInvocable<void()>>* waiting = nullptr;
  if (waiting != nullptr) {
    std::move(work.begin(), work.end(), std::back_inserter(*waiting));
    return;
  }
  waiting = &work;
  const absl::Cleanup leave = [] { waiting = nullptr; };
  while (!work.empty()) {
    std::optional<BatchScope> batch;
    if (work.size() > 1) batch.emplace();
    for (absl::AnyInvocable<void()>& each : std::exchange(work, {})) {
      auto taken = std::exchange(each, {});
      LogExceptions(taken);
    }
  }
}

}  // namespace

Http2Connection::Lock::Lock(Http2Connection& connection) ABSL_NO_THREAD_SAFETY_ANALYSIS
    : connection_(connection.self()) {
  connection.mu_.lock();
}

Http2Connection::Lock::~Lock() ABSL_NO_THREAD_SAFETY_ANALYSIS {
  auto work = std::exchange(connection_->later_, {});
  const bool must_flush = connection_->wants_write();
  connection_->mu_.unlock();
  if (!must_flush && work.empty()) return;
  LogExceptions([&] {
    if (must_flush) connection_->Flush();
    RunInOrder(std::move(work));
  });
}

Http2Connection::Http2Connection(Role role, Network& network, std::unique_ptr<Stream> stream,
                                 Strangers::Place stranger)
    : Connection(network, std::move(stream), kMaxInlineBytes),
      role_(role),
      session_(NewSession(role)),
      stranger_(std::move(stranger)) {
  if (session_ == nullptr) throw std::bad_alloc();
  MutexLock lock(mu_);
  const nghttp2_settings_entry settings[] = {
      {NGHTTP2_SETTINGS_ENABLE_PUSH, 0},
      {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, kStreamWindowBytes},
      {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, kMaxReceivedFrameBytes},
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, stranger_ ? kMaxStrangersStreams : kMaxStreams},
  };
  Check(nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, settings, std::size(settings)));
  if (!stranger_) OpenWindow();
}

Http2Connection::~Http2Connection() { nghttp2_session_del(session_); }

void Http2Connection::OpenWindow() {
  Check(nghttp2_session_set_local_window_size(session_, NGHTTP2_FLAG_NONE, 0,
                                              NGHTTP2_MAX_WINDOW_SIZE));
}

void Http2Connection::Admit() {
  const Lock lock(*this);
  if (!std::exchange(stranger_, nullptr)) return;
  const nghttp2_settings_entry streams = {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, kMaxStreams};
  Check(nghttp2_submit_settings(session_, NGHTTP2_FLAG_NONE, &streams, 1));
  OpenWindow();
  AcknowledgeBytes();
  DeliverWithheld(/*may_pause=*/false);
}

void Http2Connection::DeliverWithheld(bool may_pause) {
  for (const auto& [id, stream] : streams_) {
    Deliver(*stream, std::exchange(stream->withheld_, {}), may_pause);
    if (std::exchange(stream->withholds_end_, false)) EndInput(*stream);
  }
}

void Http2Connection::Close(const absl::Status& why) {
  const std::shared_ptr<Connection> kept = shared_from_this();
  {
    MutexLock lock(mu_);
    if (is_closed_) return;
    failure_.Update(why);
    nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(session_), NGHTTP2_NO_ERROR,
                          nullptr, 0);
  }
  WriteNow();
  Connection::Close(why);
}

void Http2Connection::OnClosed(const absl::Status& why) {
  const Lock lock(*this);
  is_closed_ = true;
  stranger_ = nullptr;
  failure_.Update(why);
  for (const auto& [id, stream] : std::exchange(streams_, {})) {
    stream->id_ = 0;
    stream->OnClosed(failure_);
  }
}

absl::StatusOr<Connection::ReadResult> Http2Connection::Read(Stream& stream) {
  thread_local std::vector<char> buffer(kReadBytes);
  // The rest of a frame goes straight into its message, which `arriving` keeps meanwhile.
  std::shared_ptr<Http2Stream> arriving;
  absl::Span<char> direct;
  {
    MutexLock lock(mu_);
    if (std::exchange(has_message_awaiting_memory_, false)) DeliverWithheld(/*may_pause=*/true);
    if (has_message_awaiting_memory_) return ReadResult::kMayHaveMore;
    const auto found = streams_.find(arriving_stream_);
    if (found != streams_.end() && !stranger_) {
      arriving = found->second;
      direct = arriving->assembler_.room().subspan(0, arriving_bytes_);
    }
  }
  const iovec parts[] = {{direct.data(), direct.size()}, {buffer.data(), buffer.size()}};
  ASSIGN_OR_RETURN(const size_t count, stream.Receive(parts));
  MutexLock lock(mu_);
  size_t unparsed = count;
  for (const iovec& part : parts) {
    const size_t size = std::min(unparsed, part.iov_len);
    if (size == 0) continue;
    RETURN_IF_ERROR(
        ErrorOf(nghttp2_session_mem_recv2(session_, static_cast<uint8_t*>(part.iov_base), size)));
    unparsed -= size;
  }
  if (stranger_ && nghttp2_session_get_outbound_queue_size(session_) > kMaxStrangersUnreadFrames) {
    return Unavailable("The caller asks for more without reading the answers");
  }
  return count == direct.size() + buffer.size() ? ReadResult::kMayHaveMore : ReadResult::kDrained;
}

bool Http2Connection::has_work() {
  {
    MutexLock lock(mu_);
    if (!later_.empty()) return true;
    if (!wants_write()) return false;
  }
  return !is_writing();
}

size_t Http2Connection::max_message_bytes() const {
  return stranger_ ? kMaxStrangersMessageBytes : std::numeric_limits<size_t>::max();
}

absl::StatusOr<std::optional<grpc::Slice>> Http2Connection::AllocateMessage(size_t bytes,
                                                                            bool may_pause) {
  if (bytes > max_message_bytes()) return std::nullopt;
  if (!may_pause) return NewSlice(bytes);
  absl::StatusOr<grpc::Slice> message;
  const auto allocate = [&] { return (message = NewSlice(bytes)).ok(); };
  const auto has_unfinished = [&] {
    AssertHeld();
    return std::any_of(streams_.begin(), streams_.end(),
                       [](const auto& entry) { return !entry.second->assembler_.room().empty(); });
  };
  if (TryAllocate(kCopiesOfMessage * bytes, has_unfinished, allocate)) return message;
  has_message_awaiting_memory_ = true;
  return std::nullopt;
}

void Http2Connection::Deliver(Http2Stream& stream, std::string_view bytes, bool may_pause) {
  const auto allocate = [&](size_t size) {
    AssertHeld();
    return AllocateMessage(size, may_pause);
  };
  if (!stream.withheld_.empty()) stream.withheld_ += std::exchange(bytes, {});
  while (!bytes.empty() && !stream.ignores_input_) {
    const size_t before = bytes.size();
    absl::StatusOr<std::optional<FramedMessage>> message = std::nullopt;
    if (!stranger_ || !stream.has_had_message_) message = stream.assembler_.Take(bytes, allocate);
    if (!message.ok()) {
      stream.ignores_input_ = true;
      stream.OnMessage(message.status());
    } else if (std::optional<FramedMessage>& whole = *message) {
      stream.has_had_message_ = true;
      stream.OnMessage(*std::move(whole));
    } else if (bytes.size() == before) {
      stream.withheld_ += std::exchange(bytes, {});
    }
  }
  SetPaused(stream, stream.is_paused_);
}

void Http2Connection::EndInput(Http2Stream& stream) {
  stream.withholds_end_ = !stream.withheld_.empty();
  if (stream.withholds_end_) return;
  if (!stream.ignores_input_ && !stream.assembler_.is_between_messages()) {
    stream.OnMessage(Internal("The call ended in the middle of a message"));
  }
  stream.OnPeerEnd();
}

void Http2Connection::AcknowledgeBytes() {
  if (unacknowledged_bytes_ == 0 || (stranger_ && !streams_.empty())) return;
  nghttp2_session_consume_connection(session_, std::exchange(unacknowledged_bytes_, 0));
}

bool Http2Connection::is_spent() const {
  // A caller that found the socket closed might not read the GOAWAY.
  if (has_referred_) return false;
  return nghttp2_session_want_read(session_) == 0 ||
         (role_ == Role::kClient && streams_.empty() && !can_request());
}

bool Http2Connection::wants_write() const {
  return !is_closed_ && (nghttp2_session_want_write(session_) != 0 || !failure_.ok() || is_spent());
}

Http2Stream* Http2Connection::Find(int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second.get();
}

absl::Status Http2Connection::ErrorOf(int64_t result) {
  if (result >= 0) return absl::OkStatus();
  return Unavailable("The connection failed: ", nghttp2_strerror(static_cast<int>(result)));
}

void Http2Connection::Check(int64_t nghttp2_result) { failure_.Update(ErrorOf(nghttp2_result)); }

bool Http2Connection::can_request() const {
  return failure_.ok() && nghttp2_session_check_request_allowed(session_) != 0;
}

bool Http2Connection::is_at_stream_limit() const {
  return streams_.size() >=
         nghttp2_session_get_remote_settings(session_, NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
}

void Http2Connection::SetNextStreamId(int32_t id) {
  Check(nghttp2_session_set_next_stream_id(session_, id));
}

void Http2Connection::Send(Http2Stream& stream, const grpc::ByteBuffer& message) {
  if (stream.id_ <= 0) return;
  stream.unsent_ = FrameMessage(message);
  stream.next_slice_ = 0;
  stream.unsent_bytes_ = kMessagePrefixBytes + message.Length();
  nghttp2_session_resume_data(session_, stream.id_);
}

void Http2Connection::Finish(Http2Stream& stream, OwnedHeaders trailers) {
  if (stream.id_ <= 0) return;
  stream.is_finishing_ = true;
  stream.trailers_ = std::move(trailers);
  nghttp2_session_resume_data(session_, stream.id_);
}

void Http2Connection::Reset(Http2Stream& stream) {
  if (stream.id_ <= 0) return;
  Check(nghttp2_submit_rst_stream(session_, NGHTTP2_FLAG_NONE, stream.id_, NGHTTP2_CANCEL));
}

void Http2Connection::SetPaused(Http2Stream& stream, bool is_paused) {
  stream.is_paused_ = is_paused;
  if (is_paused || stream.id_ <= 0 || stream.unacknowledged_bytes_ == 0) return;
  nghttp2_session_consume_stream(session_, stream.id_,
                                 std::exchange(stream.unacknowledged_bytes_, 0));
}

void Http2Connection::Ping() {
  const Lock lock(*this);
  if (!is_closed_) Check(nghttp2_submit_ping(session_, NGHTTP2_FLAG_NONE, nullptr));
}

bool Http2Connection::is_flushed() {
  {
    MutexLock lock(mu_);
    const auto has_more = [](const auto& stream) { return stream.second->unsent_bytes_ > 0; };
    if (wants_write() || std::any_of(streams_.begin(), streams_.end(), has_more)) return false;
  }
  return Connection::is_flushed();
}

}  // namespace tensord
