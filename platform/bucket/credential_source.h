// Where credentials come from. Each source is named here, and none is contacted unless a setting
// gives its address or its token.
#ifndef TENSORD_PLATFORM_BUCKET_CREDENTIAL_SOURCE_H_
#define TENSORD_PLATFORM_BUCKET_CREDENTIAL_SOURCE_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "tensord/platform/bucket/call.h"
#include "tensord/platform/bucket/host.h"
#include "tensord/platform/bucket/http_message.h"
#include "tensord/platform/bucket/result.h"

namespace tensord::bucket {

// GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY, and nothing of Amazon's.
Result<Credentials> GoogleCredentials();

// The first that is set up of: keys in the environment, a web identity token, the keys of the
// profile, and the metadata service at TENSORD_S3_METADATA_SERVICE. Thread-safe.
class AwsCredentials {
 public:
  explicit AwsCredentials(Host host) : host_(host) {}

  // Keeps them until they are about to expire, or `renew` says that they have. May block.
  Result<Credentials> Get(bool renew);

 private:
  Result<Credentials> Find();
  Result<Credentials> AssumeRole(const AwsProfile& profile, const std::string& token_path);
  Result<Credentials> AskMetadataService(const std::string& address);

  const Host host_;
  std::timed_mutex mu_;  // Guards the rest, and is held while a service is asked.
  std::optional<Credentials> kept_;
  int64_t renewal_ = 0;  // In seconds since 1970.
  std::unique_ptr<Endpoint> token_service_;
  std::unique_ptr<Endpoint> metadata_service_;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_CREDENTIAL_SOURCE_H_
