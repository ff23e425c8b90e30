// The part of Http2Connection that works on single frames, which nghttp2 hands over or asks for.
#include <algorithm>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "absl/strings/cord.h"
#include "nghttp2/nghttp2.h"
#include "tensord/platform/exception_status.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"
#include "tensord/runtime/rpc/http2/connection.h"

namespace tensord {
namespace {

constexpr size_t kFrameHeaderBytes = 9;
constexpr size_t kMaxSentFrameBytes = size_t{1} << 20;
constexpr size_t kSmallFrameBytes = size_t{16} << 10;  // What every peer accepts.
// A failed step of a stock worker cancels a call for each of its tensors, which is no flood.
constexpr uint64_t kResetBurst = 100'000;
constexpr uint64_t kResetsPerSecond = 10'000;
constexpr int kMaxStrangersResets = 1000;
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
};

nghttp2_session* Http2Connection::NewSession(Role role) {
  using C = Callbacks;
  nghttp2_session_callbacks* table = nullptr;
  nghttp2_option* options = nullptr;
  nghttp2_session* session = nullptr;
  if (nghttp2_session_callbacks_new(&table) == 0 && nghttp2_option_new(&options) == 0) {
    nghttp2_session_callbacks_set_on_begin_frame_callback(table, C::OnBeginFrame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(table, C::Guarded<C::OnBeginHeaders>);
    nghttp2_session_callbacks_set_on_header_callback(table, C::Guarded<C::OnHeader>);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(table, C::Guarded<C::OnData>);
    nghttp2_session_callbacks_set_on_frame_recv_callback(table, C::Guarded<C::OnFrame>);
    nghttp2_session_callbacks_set_on_frame_send_callback(table, C::OnFrameSent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(table, C::OnFrameNotSent);
    nghttp2_session_callbacks_set_on_stream_close_callback(table, C::Guarded<C::OnStreamClosed>);
    nghttp2_session_callbacks_set_data_source_read_length_callback2(table, C::FrameLimit);
    nghttp2_session_callbacks_set_send_data_callback(table, C::Guarded<C::QueueFrame>);
    nghttp2_option_set_no_auto_window_update(options, 1);
    // gRPC leaves the spaces at the ends of an error's message as they are.
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    nghttp2_option_set_stream_reset_rate_limit(options, kResetBurst, kResetsPerSecond);
    nghttp2_option_set_glitch_rate_limit(options, kResetBurst, kResetsPerSecond);
    const auto make =
        role == Role::kServer ? nghttp2_session_server_new2 : nghttp2_session_client_new2;
    make(&session, table, this, options);
  }
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(table);
  return session;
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

// gRPC's library does not repeat a call that is reset with REFUSED_STREAM, but does one that a
// GOAWAY omits. So this omits them all.
void Http2Connection::ReferToSuccessor() {
  const Lock lock(*this);
  if (is_closed_ || std::exchange(has_referred_, true)) return;
  Check(nghttp2_submit_goaway(session_, NGHTTP2_FLAG_NONE, /*last_stream_id=*/0, NGHTTP2_NO_ERROR,
                              reinterpret_cast<const uint8_t*>(kReferral.data()),
                              kReferral.size()));
}

}  // namespace tensord
