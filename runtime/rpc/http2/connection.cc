#include "tensord/runtime/rpc/http2/connection.h"

#include <algorithm>
#include <iterator>
#include <limits>
#include <new>
#include <optional>

#include "absl/cleanup/cleanup.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/cord.h"
#include "nghttp2/nghttp2.h"
#include "tensord/platform/batch.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

constexpr size_t kFrameHeaderBytes = 9;
constexpr uint32_t kMaxReceivedFrameBytes = (1 << 24) - 1;
constexpr size_t kMaxSentFrameBytes = size_t{1} << 20;
constexpr size_t kSmallFrameBytes = size_t{16} << 10;  // What every peer accepts.
// What a peer may send on a stream ahead of its reader.
constexpr uint32_t kStreamWindowBytes = 8 << 20;
constexpr size_t kReadBytes = size_t{64} << 10;
// A message is still held when its tensors are decoded.
constexpr size_t kCopiesOfMessage = 2;
// So a call cannot end in the read that leaves its message waiting for memory.
static_assert(kCopiesOfMessage * kReadBytes <= Backpressure::kMinBytes);
constexpr size_t kMaxInlineBytes = size_t{4} << 20;
// A failed step of a stock worker cancels a call for each of its tensors, which is no flood.
constexpr uint64_t kResetBurst = 100'000;
constexpr uint64_t kResetsPerSecond = 10'000;
constexpr uint32_t kMaxStreams = 1 << 20;
constexpr uint32_t kMaxStrangersStreams = 100;
constexpr size_t kMaxStrangersUnreadFrames = 1000;
constexpr int kMaxStrangersResets = 1000;
constexpr size_t kMaxStrangersMessageBytes = size_t{4} << 10;
// Enough to make a write worth its system call.
constexpr size_t kMaxQueuedBytes = size_t{256} << 10;

std::string_view Text(const uint8_t* bytes, size_t size) {
  return {reinterpret_cast<const char*>(bytes), size};
}

template <typename Pairs>
absl::InlinedVector<nghttp2_nv, 8> ToNghttp2(const Pairs& headers) {
  const auto bytes = [](std::string_view text) {
    return reinterpret_cast<uint8_t*>(const_cast<char*>(text.data()));
  };
  absl::InlinedVector<nghttp2_nv, 8> fields;
  for (const auto& [name, value] : headers) {
    fields.push_back(
        {bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NO_COPY_NAME});
  }
  return fields;
}

absl::Status ErrorOf(int64_t result) {
  if (result >= 0) return absl::OkStatus();
  return Unavailable("The connection failed: ", nghttp2_strerror(static_cast<int>(result)));
}

// The text of the GOAWAY.
constexpr std::string_view kReferral = "tensord is restarting";

constexpr std::string_view kRefusedStream = "type.googleapis.com/tensord.RefusedStream";

// As gRPC's doc/PROTOCOL-HTTP2.md maps them. nghttp2 also refuses the streams that a GOAWAY omits.
absl::Status StatusOfReset(uint32_t code) {
  constexpr std::string_view kReset = "The call was reset with ";
  const char* const name = nghttp2_http2_strerror(code);
  switch (code) {
    case NGHTTP2_NO_ERROR:
      return absl::OkStatus();
    case NGHTTP2_REFUSED_STREAM: {
      absl::Status refusal = Unavailable(kReset, name);
      refusal.SetPayload(kRefusedStream, absl::Cord());
      return refusal;
    }
    case NGHTTP2_CANCEL:
      return Cancelled(kReset, name);
    case NGHTTP2_ENHANCE_YOUR_CALM:
      return ResourceExhausted(kReset, name, ": it takes too much bandwidth");
    case NGHTTP2_INADEQUATE_SECURITY:
      return PermissionDenied(kReset, name, ": the connection is not secure enough for it");
    default:
      return Internal(kReset, name);
  }
}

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

bool IsRefusedStream(const absl::Status& status) {
  return status.GetPayload(kRefusedStream).has_value();
}

// What nghttp2 calls, with the lock held.
struct Http2Connection::Callbacks {
  // No exception may pass through C.
  template <auto kFunction, typename Result, typename... Arguments>
  static Result Guarded(Arguments... arguments) {
    Result result = NGHTTP2_ERR_CALLBACK_FAILURE;
    CatchExceptions([&] { result = kFunction(arguments...); }).IgnoreError();
    return result;
  }

  static Http2Connection& Of(void* self) { return *static_cast<Http2Connection*>(self); }

  static int OnBeginFrame(nghttp2_session* /*session*/, const nghttp2_frame_hd* frame, void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    const bool is_bare = frame->type == NGHTTP2_DATA && (frame->flags & NGHTTP2_FLAG_PADDED) == 0;
    self.arriving_stream_ = frame->stream_id;
    self.arriving_bytes_ = is_bare ? frame->length : 0;
    return 0;
  }

  static bool IsRequest(const nghttp2_frame& frame) {
    return frame.hd.type == NGHTTP2_HEADERS && frame.headers.cat == NGHTTP2_HCAT_REQUEST;
  }

  static int OnBeginHeaders(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    if (!IsRequest(*frame)) return 0;
    std::shared_ptr<Http2Stream> stream = self.Accept();
    stream->id_ = frame->hd.stream_id;
    self.streams_[frame->hd.stream_id] = std::move(stream);
    return 0;
  }

  static int OnHeader(nghttp2_session* /*session*/, const nghttp2_frame* frame, const uint8_t* name,
                      size_t name_size, const uint8_t* value, size_t value_size, uint8_t /*flags*/,
                      void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    if (Http2Stream* stream = self.Find(frame->hd.stream_id)) {
      stream->OnHeader(Text(name, name_size), Text(value, value_size));
    }
    return 0;
  }

  static int OnData(nghttp2_session* /*session*/, uint8_t /*flags*/, int32_t id,
                    const uint8_t* bytes, size_t size, void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    self.arriving_bytes_ -= std::min(size, self.arriving_bytes_);
    self.unacknowledged_bytes_ += size;
    self.AcknowledgeBytes();
    if (Http2Stream* stream = self.Find(id)) {
      stream->unacknowledged_bytes_ += size;
      self.Deliver(*stream, Text(bytes, size), /*may_pause=*/true);
    }
    return 0;
  }

  static bool EndsStream(const nghttp2_frame& frame) {
    return (frame.hd.type == NGHTTP2_DATA || frame.hd.type == NGHTTP2_HEADERS) &&
           (frame.hd.flags & NGHTTP2_FLAG_END_STREAM) != 0;
  }

  static int OnFrame(nghttp2_session* /*session*/, const nghttp2_frame* frame, void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    if (frame->hd.type == NGHTTP2_SETTINGS) self.OnSettings();
    if (frame->hd.type == NGHTTP2_GOAWAY &&
        Text(frame->goaway.opaque_data, frame->goaway.opaque_data_len) == kReferral) {
      self.OnReferred();
    }
    if (frame->hd.type == NGHTTP2_RST_STREAM && self.stranger_ &&
        ++self.num_resets_as_stranger_ > kMaxStrangersResets) {
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    Http2Stream* stream = self.Find(frame->hd.stream_id);
    if (stream == nullptr) return 0;
    if (IsRequest(*frame)) stream->OnRequested();
    if (EndsStream(*frame)) self.EndInput(*stream);
    return 0;
  }

  // A call is over with its status, even if its client had more to say.
  static int OnFrameSent(nghttp2_session* session, const nghttp2_frame* frame, void* data) {
    if (Of(data).role_ == Role::kServer && EndsStream(*frame) &&
        nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0) {
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    }
    return 0;
  }

  static int OnFrameNotSent(nghttp2_session* session, const nghttp2_frame* frame, int error,
                            void* /*data*/) {
    if (error == NGHTTP2_ERR_FRAME_SIZE_ERROR) {
      nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                NGHTTP2_FRAME_SIZE_ERROR);
    }
    return 0;
  }

  static int OnStreamClosed(nghttp2_session* /*session*/, int32_t id, uint32_t code, void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    if (const auto closed = self.streams_.extract(id)) {
      closed.mapped()->id_ = 0;
      closed.mapped()->OnClosed(StatusOfReset(code));
    }
    self.AcknowledgeBytes();
    return 0;
  }

  static nghttp2_ssize FrameLimit(nghttp2_session* /*session*/, uint8_t /*type*/, int32_t id,
                                  int32_t /*connection_window*/, int32_t /*stream_window*/,
                                  uint32_t /*peer_limit*/, void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    return self.Find(id)->unsent_bytes_ > kSmallFrameBytes ? kMaxSentFrameBytes : kSmallFrameBytes;
  }

  static nghttp2_ssize PlanFrame(nghttp2_session* session, int32_t id, uint8_t* /*buffer*/,
                                 size_t limit, uint32_t* flags, nghttp2_data_source* source,
                                 void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    const Http2Stream& stream = *static_cast<Http2Stream*>(source->ptr);
    if (stream.unsent_bytes_ == 0 && !stream.is_finishing_) return NGHTTP2_ERR_DEFERRED;
    if (stream.unsent_bytes_ > kMaxSentFrameBytes && std::exchange(self.sent_large_frame_, true)) {
      self.held_back_.push_back(id);
      return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream.is_finishing_ && stream.unsent_bytes_ <= limit) {
      *flags |= NGHTTP2_DATA_FLAG_EOF;
      if (!stream.trailers_.empty()) {
        *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
        const auto fields = ToNghttp2(stream.trailers_);
        if (nghttp2_submit_trailer(session, id, fields.data(), fields.size()) != 0) {
          return NGHTTP2_ERR_CALLBACK_FAILURE;
        }
      }
    }
    return static_cast<nghttp2_ssize>(std::min(limit, stream.unsent_bytes_));
  }

  static int QueueFrame(nghttp2_session* /*session*/, nghttp2_frame* /*frame*/,
                        const uint8_t* header, size_t size, nghttp2_data_source* source,
                        void* data) {
    Http2Connection& self = Of(data);
    self.AssertHeld();
    Http2Stream& stream = *static_cast<Http2Stream*>(source->ptr);
    SendQueue& queue = *self.queue_;
    queue.Append(Text(header, kFrameHeaderBytes));
    stream.unsent_bytes_ -= size;
    while (size > 0) {
      const grpc::Slice& slice = stream.unsent_[stream.next_slice_];
      const std::string_view bytes = BytesOf(slice).substr(stream.sent_of_slice_, size);
      if (bytes.size() < SendQueue::kMinBorrowedBytes) {
        queue.Append(bytes);
      } else {
        queue.Borrow(bytes, std::make_shared<grpc::Slice>(slice));
      }
      size -= bytes.size();
      stream.sent_of_slice_ += bytes.size();
      if (stream.sent_of_slice_ == slice.size()) {
        ++stream.next_slice_;
        stream.sent_of_slice_ = 0;
      }
    }
    if (stream.unsent_bytes_ == 0) {
      stream.unsent_.clear();
      stream.OnSent();
    }
    return queue.size() < kMaxQueuedBytes ? 0 : NGHTTP2_ERR_PAUSE;
  }

  static nghttp2_data_provider2 BodyOf(Http2Stream& stream) {
    nghttp2_data_provider2 body = {};
    body.source.ptr = &stream;
    body.read_callback = Guarded<PlanFrame>;
    return body;
  }

  static nghttp2_session* NewSession(Role role, Http2Connection& connection) {
    nghttp2_session_callbacks* table = nullptr;
    nghttp2_option* options = nullptr;
    nghttp2_session* session = nullptr;
    if (nghttp2_session_callbacks_new(&table) == 0 && nghttp2_option_new(&options) == 0) {
      nghttp2_session_callbacks_set_on_begin_frame_callback(table, OnBeginFrame);
      nghttp2_session_callbacks_set_on_begin_headers_callback(table, Guarded<OnBeginHeaders>);
      nghttp2_session_callbacks_set_on_header_callback(table, Guarded<OnHeader>);
      nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, Guarded<OnData>);
      nghttp2_session_callbacks_set_on_frame_recv_callback(table, Guarded<OnFrame>);
      nghttp2_session_callbacks_set_on_frame_send_callback(table, OnFrameSent);
      nghttp2_session_callbacks_set_on_frame_not_send_callback(table, OnFrameNotSent);
      nghttp2_session_callbacks_set_on_stream_close_callback(table, Guarded<OnStreamClosed>);
      nghttp2_session_callbacks_set_data_source_read_length_callback2(table, FrameLimit);
      nghttp2_session_callbacks_set_send_data_callback(table, Guarded<QueueFrame>);
      nghttp2_option_set_no_auto_window_update(options, 1);
      // gRPC leaves the spaces at the ends of an error's message as they are.
      nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
      nghttp2_option_set_stream_reset_rate_limit(options, kResetBurst, kResetsPerSecond);
      nghttp2_option_set_glitch_rate_limit(options, kResetBurst, kResetsPerSecond);
      const auto make =
          role == Role::kServer ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
      make(&session, table, &connection, options);
    }
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(table);
    return session;
  }
};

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
      session_(Callbacks::NewSession(role, *this)),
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

// gRPC's library does not repeat a call that is reset with REFUSED_STREAM, but does one that a
// GOAWAY omits. So this omits them all.
void Http2Connection::ReferToSuccessor() {
  const Lock lock(*this);
  if (is_closed_ || std::exchange(has_referred_, true)) return;
  Check(nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, /*last_stream_id=*/0, NGHTTP2_NO_ERROR,
                              reinterpret_cast<const uint8_t*>(kReferral.data()),
                              kReferral.size()));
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

absl::Status Http2Connection::FillQueue(SendQueue& queue) {
  MutexLock lock(mu_);
  if (is_closed_) return absl::OkStatus();
  queue_ = &queue;
  while (queue.size() < kMaxQueuedBytes) {
    const uint8_t* bytes = nullptr;
    const nghttp2_ssize size = nghttp2_session_mem_send2(session_, &bytes);
    RETURN_IF_ERROR(ErrorOf(size));
    queue.Append(Text(bytes, size));
    if (size > 0 || queue.size() >= kMaxQueuedBytes) continue;
    sent_large_frame_ = false;
    if (held_back_.empty() || !failure_.ok()) break;
    for (const int32_t id : std::exchange(held_back_, {})) {
      nghttp2_session_resume_data(session_, id);
    }
  }
  if (queue.size() > 0) return absl::OkStatus();
  RETURN_IF_ERROR(failure_);
  return is_spent() ? Unavailable("The connection was closed") : absl::OkStatus();
}

Http2Stream* Http2Connection::Find(int32_t id) const {
  const auto found = streams_.find(id);
  return found == streams_.end() ? nullptr : found->second.get();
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

void Http2Connection::Request(const std::shared_ptr<Http2Stream>& stream, Headers headers) {
  const auto fields = ToNghttp2(headers);
  const nghttp2_data_provider2 body = Callbacks::BodyOf(*stream);
  stream->id_ =
      nghttp2_submit_request2(session_, nullptr, fields.data(), fields.size(), &body, nullptr);
  streams_[stream->id_] = stream;
  Check(stream->id_);
}

void Http2Connection::Respond(Http2Stream& stream, Headers headers, bool has_body) {
  if (stream.id_ <= 0) return;
  const auto fields = ToNghttp2(headers);
  const nghttp2_data_provider2 body = Callbacks::BodyOf(stream);
  Check(nghttp2_submit_response2(session_, stream.id_, fields.data(), fields.size(),
                                 has_body ? &body : nullptr));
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
