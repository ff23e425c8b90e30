#include "tensord/platform/bucket/settings.h"

#include <cstdio>
#include <cstdlib>
#include <memory>

#include "tensord/platform/bucket/aws_library.h"
#include "tensord/platform/bucket/wire_text.h"

namespace tensord::bucket {
namespace {

constexpr const char* kProperties[] = {
    "aws_access_key_id",  "aws_secret_access_key", "aws_session_token", "ca_bundle",
    "credential_process", "endpoint_url",          "max_attempts",      "region",
    "role_arn",           "role_session_name",     "sso_account_id",    "web_identity_token_file"};

constexpr std::string_view kHostCharacters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.:[]";

using AwsString = std::unique_ptr<aws_string, void (*)(aws_string*)>;

AwsString NewString(const char* text) {
  return {Aws().string_new_from_c_str(Aws().allocator, text), Aws().string_destroy};
}

std::string ProfilePath(const char* variable, const char* usual) {
  std::string path = Variable({variable});
  if (path.empty()) path = usual;
  return path.compare(0, 2, "~/") == 0 ? Variable({"HOME"}) + path.substr(1) : path;
}

// Returns whether the file has the profile.
Result<bool> AddProperties(const std::string& path, aws_profile_source_type type,
                           const std::string& name,
                           std::map<std::string, std::string>& properties) {
  std::string text = ReadSettingsFile(path).value_or("");
  if (text.empty()) return false;
  const aws_byte_buf bytes = Borrowed(text.data(), text.size(), text.size());
  aws_profile_collection* const file =
      Aws().profile_collection_new_from_buffer(Aws().allocator, &bytes, type);
  if (file == nullptr) {
    return Error(Code::kFailedPrecondition, path, " is not a profile file: want lines of [NAME] ",
                 "and of KEY = VALUE, which are not indented");
  }
  const aws_profile* const profile =
      Aws().profile_collection_get_profile(file, NewString(name.c_str()).get());
  for (const char* key : kProperties) {
    const aws_profile_property* const property =
        profile == nullptr ? nullptr : Aws().profile_get_property(profile, NewString(key).get());
    if (property == nullptr) continue;
    const aws_string* const value = Aws().profile_property_get_value(property);
    properties[key] = Trimmed({reinterpret_cast<const char*>(value->bytes), value->len});
  }
  Aws().profile_collection_release(file);
  return profile != nullptr;
}

Status AddCommonSettings(const AwsProfile& profile, Settings& settings) {
  settings.ca_bundle = profile.Get("ca_bundle", {"AWS_CA_BUNDLE"});
  const std::string attempts = profile.Get("max_attempts", {"AWS_MAX_ATTEMPTS"});
  if (attempts.empty()) return {};
  const uint64_t number = ParseNumber(attempts).value_or(0);
  if (number < 1 || number > 1000) {
    return Error(Code::kFailedPrecondition, "AWS_MAX_ATTEMPTS must be a number from 1 to 1000");
  }
  settings.max_attempts = static_cast<int>(number);
  return {};
}

}  // namespace

std::string Variable(std::initializer_list<const char*> names) {
  for (const char* name : names) {
    const char* const value = std::getenv(name);
    if (value != nullptr && !Trimmed(value).empty()) return std::string(Trimmed(value));
  }
  return "";
}

std::optional<std::string> ReadSettingsFile(const std::string& path) {
  FILE* const file = std::fopen(path.c_str(), "re");
  if (file == nullptr) return std::nullopt;
  std::string text;
  char piece[4096];
  while (std::feof(file) == 0 && std::ferror(file) == 0) {
    text.append(piece, std::fread(piece, 1, sizeof piece, file));
  }
  const bool has_failed = std::ferror(file) != 0;
  std::fclose(file);
  if (has_failed) return std::nullopt;
  return std::string(Trimmed(text));
}

Result<AwsProfile> AwsProfile::Read() {
  AwsProfile profile;
  const std::string chosen = Variable({"AWS_PROFILE"});
  profile.name_ = chosen.empty() ? "default" : chosen;
  const std::string config = ProfilePath("AWS_CONFIG_FILE", "~/.aws/config");
  const std::string keys = ProfilePath("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials");
  BUCKET_ASSIGN_OR_RETURN(
      const bool is_in_config,
      AddProperties(config, AWS_PST_CONFIG, profile.name_, profile.properties_));
  BUCKET_ASSIGN_OR_RETURN(const bool is_in_keys, AddProperties(keys, AWS_PST_CREDENTIALS,
                                                               profile.name_, profile.properties_));
  if (profile.name_ == "default" || is_in_config || is_in_keys) return profile;
  return Error(Code::kFailedPrecondition, "the profile '", chosen, "' (AWS_PROFILE) is in neither ",
               config, " nor ", keys);
}

std::string AwsProfile::Get(const std::string& property,
                            std::initializer_list<const char*> variables) const {
  std::string value = Variable(variables);
  const auto found = properties_.find(property);
  return value.empty() && found != properties_.end() ? found->second : value;
}

Result<Url> Url::Parse(std::string_view text, std::string_view setting) {
  const size_t scheme_end = text.find("://");
  const std::string_view scheme = text.substr(0, scheme_end);
  Url url;
  url.uses_tls = scheme == "https";
  if (scheme_end != std::string_view::npos && (url.uses_tls || scheme == "http")) {
    text.remove_prefix(scheme_end + 3);
    url.host = text.substr(0, text.find('/'));
    text.remove_prefix(url.host.size());
    url.path = text.substr(0, text.find_last_not_of('/') + 1);
  }
  // It may hold a password, so it is not repeated.
  if (url.host.empty() || url.host.find_first_not_of(kHostCharacters) != std::string::npos ||
      url.path != EncodePath(url.path)) {
    return Error(Code::kFailedPrecondition, "the endpoint in ", setting,
                 " must be like https://HOST or http://HOST:PORT");
  }
  return url;
}

bool Url::IsLoopback() const {
  const std::string name = host.substr(0, host.find(':'));
  const bool is_numeric = name.find_first_not_of("0123456789.") == std::string::npos;
  return name == "localhost" || (is_numeric && name.compare(0, 4, "127.") == 0) ||
         host.compare(0, 5, "[::1]") == 0;
}

Result<Settings> Settings::ForAws(std::string_view service, const char* variable) {
  BUCKET_ASSIGN_OR_RETURN(const AwsProfile profile, AwsProfile::Read());
  Settings settings;
  BUCKET_RETURN_IF_ERROR(AddCommonSettings(profile, settings));
  const std::string region = profile.Get("region", {"AWS_REGION", "AWS_DEFAULT_REGION"});
  if (region != EncodeParameter(region) || region.find('.') != std::string::npos) {
    return Error(Code::kFailedPrecondition, "AWS_REGION must be a name such as eu-west-1");
  }
  if (!region.empty()) settings.region = region;
  settings.url_setting = Variable({variable}).empty() ? "AWS_ENDPOINT_URL" : variable;
  std::string url = profile.Get("endpoint_url", {variable, "AWS_ENDPOINT_URL"});
  if (url.empty()) {
    settings.names_bucket_in_host = true;
    settings.url_setting = "AWS_REGION and AWS_ENDPOINT_URL";
    url = Cat("https://", service, ".", settings.region, ".amazonaws.com",
              region.compare(0, 3, "cn-") == 0 ? ".cn" : "");
  }
  BUCKET_ASSIGN_OR_RETURN(settings.url, Url::Parse(url, settings.url_setting));
  return settings;
}

Result<Settings> Settings::ForGoogle() {
  Settings settings;
  BUCKET_RETURN_IF_ERROR(AddCommonSettings(AwsProfile(), settings));
  settings.region = "auto";
  settings.url_setting = "GS_ENDPOINT_URL";
  const std::string url = Variable({"GS_ENDPOINT_URL"});
  BUCKET_ASSIGN_OR_RETURN(
      settings.url,
      Url::Parse(url.empty() ? "https://storage.googleapis.com" : url, settings.url_setting));
  return settings;
}

}  // namespace tensord::bucket
