// What the environment and the shared profile files say. Call LoadAws first. An error names the
// setting, and repeats nothing that may be secret.
#ifndef TENSORD_PLATFORM_BUCKET_SETTINGS_H_
#define TENSORD_PLATFORM_BUCKET_SETTINGS_H_

#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "tensord/platform/bucket/result.h"

namespace tensord::bucket {

// The first of these that is not empty, without spaces around it.
std::string Variable(std::initializer_list<const char*> names);

// A local file, without a byte-order mark or spaces around it. Null if it cannot be read.
std::optional<std::string> ReadSettingsFile(const std::string& path);

// The profile that AWS_PROFILE names, or the default one, from ~/.aws/config and credentials.
class AwsProfile {
 public:
  static Result<AwsProfile> Read();

  const std::string& name() const { return name_; }
  // The first of `variables` that is set, or else the property. Empty if that is missing too.
  std::string Get(const std::string& property,
                  std::initializer_list<const char*> variables = {}) const;

 private:
  std::string name_;
  std::map<std::string, std::string> properties_;
};

struct Url {
  // `setting` is where the text came from.
  static Result<Url> Parse(std::string_view text, std::string_view setting);

  std::string Origin() const { return Cat(uses_tls ? "https://" : "http://", host); }
  bool IsLoopback() const;

  bool uses_tls = true;
  std::string host;  // With the port, if any.
  std::string path;  // Without a final slash.
};

// How to reach one service.
struct Settings {
  // `service` is "s3" or "sts", and `variable` overrides AWS_ENDPOINT_URL for it.
  static Result<Settings> ForAws(std::string_view service, const char* variable);
  static Result<Settings> ForGoogle();

  Url url;
  std::string url_setting;  // What to tell a user to check.
  bool names_bucket_in_host = false;
  std::string region = "us-east-1";
  std::string ca_bundle;
  int max_attempts = 10;
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_SETTINGS_H_
