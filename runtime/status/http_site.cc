// The only file that includes cpp-httplib, which is slow to compile.
#include "tensord/runtime/status/http_site.h"

#include <utility>

#include "httplib.h"

namespace tensord {
namespace {

struct MemoryStream final : httplib::Stream {
  bool is_readable() const override { return !input.empty(); }
  bool wait_readable() const override { return true; }
  bool wait_writable() const override { return true; }
  ssize_t read(char* bytes, size_t size) override {
    const size_t count = input.copy(bytes, size);
    input.remove_prefix(count);
    return static_cast<ssize_t>(count);
  }
  ssize_t write(const char* bytes, size_t size) override {
    output.append(bytes, size);
    return static_cast<ssize_t>(size);
  }
  void get_remote_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  void get_local_ip_and_port(std::string& /*ip*/, int& /*port*/) const override {}
  socket_t socket() const override { return INVALID_SOCKET; }
  time_t duration() const override { return 0; }

  std::string_view input;
  std::string output;
};

}  // namespace

class HttpSite::Protocol : private httplib::Server {
 public:
  explicit Protocol(Pages pages) : pages_(std::move(pages)) {
    set_default_headers({
        {"Cache-Control", "no-store"},
        {"Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'"},
        {"X-Content-Type-Options", "nosniff"},
    });
    set_pre_routing_handler([this](const httplib::Request& request, httplib::Response& response) {
      Answer(request, response);
      return HandlerResponse::Handled;
    });
  }

  Response Respond(std::string_view request, std::optional<std::string_view> refusal) {
    refusal_ = refusal;
    MemoryStream stream;
    stream.input = request;
    bool is_closed = false;
    // Pieces of a page that changes with each request would not fit together.
    const auto ignore_ranges = [](httplib::Request& parsed) { parsed.ranges.clear(); };
    process_request(stream, "", 0, "", 0, /*close_connection=*/true, is_closed, ignore_ranges);
    return {std::move(stream.output), std::move(body_)};
  }

 private:
  void Answer(const httplib::Request& request, httplib::Response& response) {
    const auto page = pages_.find(request.path);
    if (refusal_) {
      response.status = httplib::Forbidden_403;
      response.set_content(std::string(*refusal_) + "\n", "text/plain");
    } else if (request.method != "GET" && request.method != "HEAD") {
      response.status = httplib::MethodNotAllowed_405;
      response.set_header("Allow", "GET, HEAD");
    } else if (page == pages_.end()) {
      response.status = httplib::NotFound_404;
    } else if (const Page* const whole = std::get_if<Page>(&page->second)) {
      response.set_content(whole->render(), whole->content_type);
    } else {
      Start(std::get<Download>(page->second), request, response);
    }
  }

  void Start(const Download& download, const httplib::Request& request,
             httplib::Response& response) {
    absl::StatusOr<std::shared_ptr<Body>> body =
        download.start({request.params.begin(), request.params.end()});
    if (!body.ok()) {
      response.status = absl::IsInvalidArgument(body.status()) ? httplib::BadRequest_400
                                                               : httplib::ServiceUnavailable_503;
      return response.set_content(std::string(body.status().message()) + "\n", "text/plain");
    }
    if (request.method == "GET") body_ = *std::move(body);
    response.set_header("Content-Disposition", "attachment; filename=" + download.filename);
    // So the library writes a head with no length, and nothing more.
    response.set_content_provider(download.content_type,
                                  [](size_t /*offset*/, httplib::DataSink& sink) {
                                    sink.done();
                                    return true;
                                  });
  }

  const Pages pages_;
  // During Respond.
  std::optional<std::string_view> refusal_;
  std::shared_ptr<Body> body_;
};

HttpSite::HttpSite(Pages pages) : protocol_(std::make_unique<Protocol>(std::move(pages))) {}
HttpSite::~HttpSite() = default;

HttpSite::Response HttpSite::Respond(std::string_view request,
                                     std::optional<std::string_view> refusal) {
  return protocol_->Respond(request, refusal);
}

}  // namespace tensord
