#include "tensord/platform/bucket/service.h"

#include <algorithm>
#include <random>
#include <thread>
#include <utility>

#include "tensord/platform/bucket/aws_library.h"
#include "tensord/platform/bucket/wire_text.h"

namespace tensord::bucket {
namespace {

constexpr char kWriterHeader[] = "x-amz-meta-tensord-writer";
constexpr unsigned kMostThreads = 8;

}  // namespace

Result<ObjectName> ObjectName::Parse(std::string_view path) {
  const size_t scheme_end = path.find("://");
  path.remove_prefix(scheme_end == std::string_view::npos ? path.size() : scheme_end + 3);
  const auto next_level = [&] {
    const std::string_view level = path.substr(0, path.find('/'));
    path.remove_prefix(std::min(path.size(), level.size() + 1));
    return level;
  };
  ObjectName name;
  name.bucket = next_level();
  if (name.bucket.empty() || name.bucket.front() == '.' ||
      name.bucket != EncodeParameter(name.bucket)) {
    return Error(Code::kInvalidArgument,
                 "a path must start with a bucket's name, of letters, digits, dots and hyphens");
  }
  while (!path.empty()) {
    const std::string_view level = next_level();
    if (level == "..") {
      if (name.key.empty()) return Error(Code::kInvalidArgument, "'..' leads out of the bucket");
      const size_t slash = name.key.rfind('/');
      name.key.resize(slash == std::string::npos ? 0 : slash);
    } else if (!level.empty() && level != ".") {
      name.key = Cat(name.AsPrefix(), level);
    }
  }
  return name;
}

std::string MarkWriter(HttpRequest& request) {
  std::random_device random;
  return request.headers[kWriterHeader] = Cat(random(), "-", random(), "-", random());
}

HttpRequest AddressRequest(const Settings& settings, std::string operation, std::string method,
                           const ObjectName& name, std::string_view query) {
  HttpRequest request;
  request.operation = std::move(operation);
  request.method = std::move(method);
  Url url = settings.url;
  // A certificate for *.s3.REGION.amazonaws.com does not cover a name with dots.
  if (settings.names_bucket_in_host &&
      name.bucket.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-") == std::string::npos) {
    url.host = Cat(name.bucket, ".", url.host);
    request.target = Cat("/", EncodePath(name.key));
  } else {
    request.target =
        Cat(url.path, "/", name.bucket, name.key.empty() ? "" : "/", EncodePath(name.key));
  }
  if (!query.empty()) request.target += Cat("?", query);
  request.origin = url.Origin();
  return request;
}

Result<std::unique_ptr<Service>> Service::Create(std::string_view scheme, Host host) {
  BUCKET_RETURN_IF_ERROR(LoadAws());
  auto service = std::make_unique<Service>();
  Endpoint::Options options;
  options.num_threads = std::clamp(std::thread::hardware_concurrency(), 1U, kMostThreads);
  const bool is_google = scheme == "gs";
  if (is_google) {
    options.keys = [](bool /*renew*/) { return GoogleCredentials(); };
  } else {
    service->credentials_ = std::make_unique<AwsCredentials>(host);
    options.keys = [&source = *service->credentials_](bool renew) { return source.Get(renew); };
  }
  BUCKET_ASSIGN_OR_RETURN(Settings settings, is_google
                                                 ? Settings::ForGoogle()
                                                 : Settings::ForAws("s3", "AWS_ENDPOINT_URL_S3"));
  BUCKET_ASSIGN_OR_RETURN(service->endpoint_,
                          Endpoint::Create(std::move(settings), host, std::move(options)));
  return service;
}

HttpRequest Service::NewRequest(std::string operation, std::string method, const ObjectName& name,
                                std::string_view query) const {
  return AddressRequest(endpoint_->settings(), std::move(operation), std::move(method), name,
                        query);
}

HttpRequest Service::NewCopyRequest(std::string operation, const ObjectName& name,
                                    std::string_view query, const ObjectName& source,
                                    const ObjectInfo& info) const {
  HttpRequest request = NewRequest(std::move(operation), "PUT", name, query);
  request.headers["x-amz-copy-source"] = Cat("/", source.bucket, "/", EncodePath(source.key));
  request.is_bulk = info.size > kMebibyte;
  return request;
}

Result<HttpResponse> Service::Finish(Call& call, const ObjectName& name) const {
  BUCKET_ASSIGN_OR_RETURN(HttpResponse response, call.Wait());
  BUCKET_RETURN_IF_ERROR(Explain(response, name));
  return response;
}

Result<HttpResponse> Service::Run(HttpRequest request, const ObjectName& name) {
  Call call(*endpoint_, std::move(request));
  return Finish(call, name);
}

Status Service::Explain(const HttpResponse& response, const ObjectName& name) const {
  if (response.ok()) return {};
  const Settings& settings = endpoint_->settings();
  const std::string code = ErrorCodeOf(response);
  const std::string failure = DescribeFailure(response);
  if (code == "NoSuchKey") return Error(Code::kNotFound, "there is no such object");
  // Not NOT_FOUND, which callers take for a job that has no checkpoint yet.
  if (code == "NoSuchBucket") {
    return Error(Code::kInvalidArgument, "the bucket '", name.bucket, "' does not exist at ",
                 settings.url.Origin());
  }
  const std::string region = EncodeParameter(response.Header("x-amz-bucket-region"));
  if (!region.empty() && region != settings.region && response.status != 403) {
    return Error(Code::kFailedPrecondition, "the bucket '", name.bucket, "' is in the region ",
                 region, ", but AWS_REGION is ", settings.region);
  }
  for (const auto& [known, meaning] : {
           std::pair("InvalidAccessKeyId", "the store does not know the access key"),
           std::pair("SignatureDoesNotMatch", "the secret key is wrong"),
           std::pair("InvalidToken", "the session token is wrong"),
           std::pair("ExpiredToken", "the session token has expired"),
           std::pair("RequestTimeTooSkewed", "this host's clock is wrong"),
       }) {
    if (code == known) return Error(Code::kUnauthenticated, meaning, ". ", failure);
  }
  if (response.status == 403) {
    return Error(Code::kPermissionDenied, "the access key has no right to that. ", failure);
  }
  if (response.status == 412) return Error(Code::kAborted, "it has been replaced meanwhile");
  if (code.empty()) return NotAStore(failure);
  if (code == "EntityTooLarge" || code == "QuotaExceeded") {
    return Error(Code::kResourceExhausted, failure);
  }
  return Error(Code::kUnknown, "the store refuses it. ", failure);
}

Status Service::NotAStore(std::string_view answer) const {
  const Settings& settings = endpoint_->settings();
  return Error(Code::kFailedPrecondition, "the endpoint ", settings.url.Origin(),
               " does not answer as S3 does, but with ", answer, " (check ", settings.url_setting,
               ")");
}

Result<ObjectInfo> Service::Head(const ObjectName& name) {
  BUCKET_ASSIGN_OR_RETURN(const HttpResponse response,
                          Call(*endpoint_, NewRequest("HeadObject", "HEAD", name)).Wait());
  if (response.status == 404) return Error(Code::kNotFound, "there is no such object");
  if (!response.ok()) {
    return Error(Code::kPermissionDenied, "the store refuses it with ", DescribeFailure(response));
  }
  ObjectInfo info;
  info.etag = response.Header("etag");
  const std::optional<uint64_t> size = ParseNumber(response.Header("content-length"));
  if (info.etag.empty() || !size) return NotAStore("no ETag or length");
  info.size = *size;
  info.modified = ParseUnixSeconds(response.Header("last-modified"));
  info.writer = response.Header(kWriterHeader);
  return info;
}

Status Service::Put(HttpRequest request, const ObjectName& name) {
  BUCKET_ASSIGN_OR_RETURN(const HttpResponse response, Run(std::move(request), name));
  // Some servers say 200 to anything, and the bytes would be lost.
  return response.Header("etag").empty() ? NotAStore("no ETag") : Status();
}

}  // namespace tensord::bucket
