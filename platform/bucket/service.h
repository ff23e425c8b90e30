// S3's requests: how they are addressed, and what their refusals mean. Errors give only the cause.
#ifndef TENSORD_PLATFORM_BUCKET_SERVICE_H_
#define TENSORD_PLATFORM_BUCKET_SERVICE_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "tensord/platform/bucket/call.h"
#include "tensord/platform/bucket/credential_source.h"
#include "tensord/platform/bucket/host.h"
#include "tensord/platform/bucket/http_message.h"
#include "tensord/platform/bucket/result.h"

namespace tensord::bucket {

struct ObjectName {
  // From "SCHEME://BUCKET/KEY". As on a disk, "a//b/", "a/./b" and "a/c/../b" are all "a/b".
  static Result<ObjectName> Parse(std::string_view path);

  // What the keys of its entries start with, if it is a directory. That key itself marks one.
  std::string AsPrefix() const { return key.empty() ? "" : key + "/"; }

  std::string bucket;
  std::string key;  // Empty for the bucket itself.
};

struct ObjectInfo {
  uint64_t size = 0;
  std::string etag;
  int64_t modified = 0;  // In seconds since 1970.
  std::string writer;    // What MarkWriter returned, if it was called.
};

// Marks the object that `request` makes, so that its writer can know it if the answer is lost.
std::string MarkWriter(HttpRequest& request);

// `query` is encoded. Contacts nothing.
HttpRequest AddressRequest(const Settings& settings, std::string operation, std::string method,
                           const ObjectName& name, std::string_view query);

// Thread-safe.
class Service {
 public:
  // `scheme` is "s3" or "gs". Loads the library and reads the settings, but contacts nothing.
  static Result<std::unique_ptr<Service>> Create(std::string_view scheme, Host host);

  Endpoint& endpoint() { return *endpoint_; }

  HttpRequest NewRequest(std::string operation, std::string method, const ObjectName& name,
                         std::string_view query = "") const;
  // One that takes its bytes from `source`, which `info` describes.
  HttpRequest NewCopyRequest(std::string operation, const ObjectName& name, std::string_view query,
                             const ObjectName& source, const ObjectInfo& info) const;

  // The answer if it is a success, or else what is wrong.
  Result<HttpResponse> Finish(Call& call, const ObjectName& name) const;
  Result<HttpResponse> Run(HttpRequest request, const ObjectName& name);
  // OK for a success.
  Status Explain(const HttpResponse& response, const ObjectName& name) const;
  // For an answer that S3 would not give.
  Status NotAStore(std::string_view answer) const;

  // An answer to HEAD gives no reasons. So NOT_FOUND may mean that the bucket is missing, and any
  // other refusal is PERMISSION_DENIED.
  Result<ObjectInfo> Head(const ObjectName& name);
  // Writes an object in one request.
  Status Put(HttpRequest request, const ObjectName& name);

 private:
  std::unique_ptr<AwsCredentials> credentials_;
  std::unique_ptr<Endpoint> endpoint_;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_SERVICE_H_
