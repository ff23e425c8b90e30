#include "tensord/platform/bucket/transport.h"

#include <unistd.h>

#include <algorithm>
#include <condition_variable>
#include <cstring>
#include <mutex>
#include <utility>

#include "aws/http/connection.h"
#include "aws/http/proxy.h"
#include "tensord/platform/bucket/aws_library.h"
#include "tensord/platform/bucket/download_pool.h"
#include "tensord/platform/bucket/no_retries.h"

namespace tensord::bucket {
namespace {

constexpr int kConnectMillis = 4000;
// A connection that moves nothing for this long counts as cut. A store that is busy with a long
// copy sends spaces meanwhile.
constexpr int kSilentSeconds = 60;
// The library turns this into a number of connections, of about 60.
constexpr double kGigabitsPerSecond = 25;

const char* LastError() { return Aws().error_str(Aws().last_error()); }

// The library verifies the peer's certificate and name unless it is told not to.
Result<aws_tls_ctx*> NewTlsContext(const std::string& ca_bundle) {
  aws_tls_ctx_options options = {};
  Aws().tls_ctx_options_init_default_client(&options, Aws().allocator);
  aws_tls_ctx* context = nullptr;
  if (ca_bundle.empty() || Aws().tls_ctx_options_override_default_trust_store_from_path(
                               &options, nullptr, ca_bundle.c_str()) == 0) {
    context = Aws().tls_client_ctx_new(Aws().allocator, &options);
  }
  const char* const why = LastError();
  Aws().tls_ctx_options_clean_up(&options);
  if (context != nullptr) return context;
  return Error(Code::kFailedPrecondition, "cannot load the certificates of ",
               ca_bundle.empty() ? "the system" : ca_bundle, " (AWS_CA_BUNDLE): ", why);
}

aws_client_bootstrap* NewBootstrap(int num_threads) {
  aws_host_resolver_default_options resolving = {};
  resolving.max_entries = 64;
  resolving.el_group = Aws().event_loop_group_new_default(Aws().allocator, num_threads, nullptr);
  if (resolving.el_group == nullptr) return nullptr;
  aws_client_bootstrap_options options = {};
  options.event_loop_group = resolving.el_group;
  options.host_resolver = Aws().host_resolver_new_default(Aws().allocator, &resolving);
  return Aws().client_bootstrap_new(Aws().allocator, &options);
}

// It holds a reference to its credentials, and borrows `region`.
class Signing {
 public:
  Signing(const std::string& region, const Credentials& keys) {
    config_.credentials =
        keys.key_id.empty()
            ? Aws().credentials_new_anonymous(Aws().allocator)
            : Aws().credentials_new(Aws().allocator, Cursor(keys.key_id), Cursor(keys.secret),
                                    Cursor(keys.session_token), UINT64_MAX);
    config_.config_type = AWS_SIGNING_CONFIG_AWS;
    config_.algorithm = AWS_SIGNING_ALGORITHM_V4;
    config_.region = Cursor(region);  // The client fills in the rest for S3.
  }
  Signing(const Signing&) = delete;
  Signing& operator=(const Signing&) = delete;
  ~Signing() { Aws().credentials_release(config_.credentials); }

  const aws_signing_config_aws* config() const { return &config_; }

 private:
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): the constructor sets its type.
  aws_signing_config_aws config_ = {};
};

aws_http_message* NewMessage(const HttpRequest& request, std::string_view body) {
  aws_http_message* const message = Aws().http_message_new_request(Aws().allocator);
  Aws().http_message_set_request_method(message, Cursor(request.method));
  Aws().http_message_set_request_path(message, Cursor(request.target));
  const auto add = [&](std::string_view name, std::string_view value) {
    Aws().http_message_add_header(message, {Cursor(name), Cursor(value), {}});
  };
  for (const auto& [name, value] : request.headers) add(name, value);
  if (request.method == "PUT" || request.method == "POST") add("Content-Length", Cat(body.size()));
  return message;
}

void CopyHeaders(const aws_http_headers* headers, HttpResponse& response) {
  for (size_t i = 0; headers != nullptr && i < Aws().http_headers_count(headers); ++i) {
    aws_http_header header = {};
    Aws().http_headers_get_index(headers, i, &header);
    std::string name(View(header.name));
    for (char& c : name) c = c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
    response.headers[name] = View(header.value);
  }
}

}  // namespace

Result<Transport> Transport::Create(const Options& options) {
  Transport transport;
  transport.region_ = options.region;
  transport.process_ = getpid();

  using Time = std::atomic<Attempt::Clock::time_point>;
  auto failed_handshake = std::make_unique<Time>(Attempt::Clock::time_point());
  aws_s3_client_config config = {};
  aws_tls_connection_options tls = {};
  config.tls_mode = options.uses_tls ? AWS_MR_TLS_ENABLED : AWS_MR_TLS_DISABLED;
  if (options.uses_tls) {
    BUCKET_ASSIGN_OR_RETURN(aws_tls_ctx* const context, NewTlsContext(options.ca_bundle));
    Aws().tls_connection_options_init_from_ctx(&tls, context);
    Aws().tls_ctx_release(context);
    tls.user_data = failed_handshake.get();
    tls.on_negotiation_result = [](aws_channel_handler*, aws_channel_slot*, int error, void* time) {
      if (error != 0) *static_cast<Time*>(time) = Attempt::Clock::now();
    };
    config.tls_connection_options = &tls;
  }
  const Signing anonymous(options.region, {});
  config.signing_config = anonymous.config();
  config.region = Cursor(options.region);
  config.client_bootstrap = NewBootstrap(options.num_threads);
  config.throughput_target_gbps = kGigabitsPerSecond;
  config.connect_timeout_ms = kConnectMillis;
  config.retry_strategy = NoRetries();
  aws_http_connection_monitoring_options monitoring = {};
  monitoring.minimum_throughput_bytes_per_second = 1;
  monitoring.allowable_throughput_failure_interval_seconds = kSilentSeconds;
  config.monitoring_options = &monitoring;
  proxy_env_var_settings proxy = {};
  proxy.env_var_type = options.uses_proxy ? AWS_HPEV_ENABLE : AWS_HPEV_DISABLE;
  config.proxy_ev_settings = &proxy;
  auto pool = std::make_unique<DownloadPool>();
  config.buffer_pool_factory_fn = DownloadPool::Factory;
  config.buffer_pool_user_data = pool.get();

  if (config.client_bootstrap != nullptr) {
    transport.client_ = Aws().s3_client_new(Aws().allocator, &config);
  }
  const char* const why = LastError();
  Aws().tls_connection_options_clean_up(&tls);
  if (transport.client_ == nullptr) {
    return Error(Code::kResourceExhausted, "cannot start a client: ", why);
  }
  transport.pool_ = pool.release();
  transport.failed_handshake_ = failed_handshake.release();
  return transport;
}

bool Transport::IsInForkedChild() const { return getpid() != process_; }

bool Transport::HasFailedHandshakeSince(std::chrono::steady_clock::time_point time) const {
  return failed_handshake_->load() >= time;
}

// Shared with the library's callbacks, which come one at a time.
struct Attempt::State {
  static State& Of(void* user_data) { return **static_cast<std::shared_ptr<State>*>(user_data); }

  static int OnHeaders(aws_s3_meta_request* /*running*/, const aws_http_headers* headers,
                       int status, void* user_data) {
    CopyHeaders(headers, Of(user_data).response);
    Of(user_data).response.status = status;
    return AWS_OP_SUCCESS;
  }

  static int OnBody(aws_s3_meta_request* /*running*/, const aws_byte_cursor* bytes,
                    uint64_t /*offset*/, void* user_data) {
    State& state = Of(user_data);
    HttpResponse& response = state.response;
    if (!state.IsDownload()) {
      response.body += View(*bytes);
      return AWS_OP_SUCCESS;
    }
    if (response.length + bytes->len <= state.request->length) {
      char* const place = state.request->buffer->data() + response.length;
      if (place != View(*bytes).data()) std::memcpy(place, bytes->ptr, bytes->len);
    }
    response.length += bytes->len;
    return AWS_OP_SUCCESS;
  }

  static void OnFinish(aws_s3_meta_request* /*running*/, const aws_s3_meta_request_result* result,
                       void* user_data) {
    HttpResponse& response = Of(user_data).response;
    if (result->response_status != 0) response.status = result->response_status;
    CopyHeaders(result->error_response_headers, response);
    if (const aws_byte_buf* const body = result->error_response_body) {
      response.body = View({body->len, body->buffer});
    }
    Of(user_data).End(result->error_code);
  }

  bool IsDownload() const { return request->buffer != nullptr && request->method == "GET"; }

  void End(int error) {
    if (error != 0) response.failure = Aws().error_str(error);
    const std::lock_guard lock(mu);
    end_time = Clock::now();
    has_ended = true;
    ended.notify_all();
  }

  std::shared_ptr<const HttpRequest> request;
  HttpResponse response;
  Clock::time_point end_time;
  std::mutex mu;
  std::condition_variable ended;
  bool has_ended = false;  // Guarded by `mu`. Hands the two above from the library to the owner.
};

Attempt::Attempt(const Transport& transport, std::shared_ptr<const HttpRequest> request,
                 const Credentials& credentials)
    : transport_(transport), state_(std::make_shared<State>()) {
  state_->request = std::move(request);
  Start(credentials);
}

void Attempt::Start(const Credentials& credentials) {
  const HttpRequest& request = *state_->request;
  aws_uri endpoint = {};
  const aws_byte_cursor origin = Cursor(request.origin);
  if (Aws().uri_init_parse(&endpoint, Aws().allocator, &origin) != 0) {
    return state_->End(Aws().last_error());
  }
  const Signing signing(transport_.region_, credentials);
  // The library has it until it no longer touches the request's buffer.
  auto user_data = std::make_unique<std::shared_ptr<State>>(state_);

  aws_s3_meta_request_options options = {};
  options.endpoint = &endpoint;
  options.signing_config = signing.config();
  options.user_data = user_data.get();
  options.headers_callback = State::OnHeaders;
  options.body_callback = State::OnBody;
  options.finish_callback = State::OnFinish;
  options.shutdown_callback = [](void* data) { delete static_cast<std::shared_ptr<State>*>(data); };
  const auto start = [&] {
    return Aws().s3_client_make_meta_request(transport_.client_, &options);
  };
  if (state_->IsDownload()) {
    // Only this type receives into the pool's memory. It is one request, as the range is one part.
    options.type = AWS_S3_META_REQUEST_TYPE_GET_OBJECT;
    options.part_size = request.buffer->capacity();
    options.message = NewMessage(request, "");
    running_ = transport_.pool_->Lend(request.buffer, start);
  } else {
    const std::string_view body =
        request.buffer ? std::string_view(request.buffer->data(), request.length) : request.body;
    options.type = AWS_S3_META_REQUEST_TYPE_DEFAULT;
    options.operation_name = Cursor(request.operation);
    if (!body.empty()) options.request_body = Cursor(body);
    options.message = NewMessage(request, body);
    running_ = start();
  }
  if (running_ == nullptr) {
    state_->End(std::max<int>(Aws().last_error(), AWS_ERROR_UNKNOWN));
  } else {
    user_data.release();  // NOLINT(bugprone-unused-return-value): `options` had the pointer.
  }
  Aws().http_message_release(options.message);
  Aws().uri_clean_up(&endpoint);
}

Attempt::~Attempt() {
  if (running_ == nullptr || transport_.IsInForkedChild()) return;
  Cancel();
  if (state_->IsDownload()) transport_.pool_->Forget(running_);
  Aws().s3_meta_request_release(running_);
}

void Attempt::Cancel() {
  if (!WaitFor({})) Aws().s3_meta_request_cancel(running_);
}

bool Attempt::WaitFor(std::chrono::milliseconds timeout) {
  std::unique_lock lock(state_->mu);
  if (timeout.count() == 0) return state_->has_ended;
  return state_->ended.wait_for(lock, timeout, [this] { return state_->has_ended; });
}

HttpResponse& Attempt::response() { return state_->response; }

Attempt::Clock::time_point Attempt::end_time() const { return state_->end_time; }

}  // namespace tensord::bucket
