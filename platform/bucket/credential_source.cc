#include "tensord/platform/bucket/credential_source.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>

#include "tensord/platform/bucket/settings.h"
#include "tensord/platform/bucket/wire_text.h"

namespace tensord::bucket {
namespace {

constexpr char kMetadataVariable[] = "TENSORD_S3_METADATA_SERVICE";
// How long before their expiry credentials are renewed, and how often files are read again.
constexpr int64_t kRenewalSeconds = 300;
// Between renewals that have failed, or have brought credentials which are soon due again.
constexpr int64_t kLeastSeconds = 10;

Result<Credentials> Complete(Credentials keys, std::string_view source) {
  if (!keys.key_id.empty() && !keys.secret.empty()) return keys;
  return Error(Code::kUnauthenticated, source, " must give both an access key and its secret");
}

HttpRequest RequestTo(const Endpoint& endpoint, std::string method, std::string_view path) {
  HttpRequest request;
  request.operation = "GetCredentials";
  request.method = std::move(method);
  request.origin = endpoint.settings().url.Origin();
  request.target = Cat(endpoint.settings().url.path, path);
  return request;
}

// The body of the answer. `secret` is what the request holds that an error must not repeat.
Result<std::string> Ask(Endpoint& endpoint, HttpRequest request, const std::string& secret,
                        std::string_view refusal) {
  BUCKET_ASSIGN_OR_RETURN(HttpResponse response, Call(endpoint, std::move(request)).Wait());
  if (response.ok()) return std::move(response.body);
  Redact(secret, response);
  return Error(Code::kUnauthenticated, endpoint.settings().url.Origin(), refusal,
               DescribeFailure(response));
}

}  // namespace

Result<Credentials> GoogleCredentials() {
  Credentials keys;
  keys.key_id = Variable({"GS_ACCESS_KEY_ID"});
  keys.secret = Variable({"GS_SECRET_ACCESS_KEY"});
  return Complete(std::move(keys),
                  "gs:// takes an HMAC key, so GS_ACCESS_KEY_ID and GS_SECRET_ACCESS_KEY");
}

Result<Credentials> AwsCredentials::Get(bool renew) {
  std::unique_lock lock(mu_, std::defer_lock);
  while (!lock.try_lock_until(std::chrono::system_clock::now() + std::chrono::milliseconds(20))) {
    if (host_.is_cancelled({})) return Error(Code::kCancelled, "it was cancelled");
  }
  const int64_t now = std::time(nullptr);
  if (kept_ && !renew && now < renewal_) return *kept_;
  Result<Credentials> found = Find();
  if (found.ok()) {
    kept_ = *found;
    const int64_t due =
        kept_->expiry == 0 ? now + kRenewalSeconds : kept_->expiry - kRenewalSeconds;
    renewal_ = std::max(due, now + kLeastSeconds);
    return found;
  }
  // Those that are still good outlast an outage of their source.
  if (!kept_ || renew || (kept_->expiry != 0 && kept_->expiry <= now)) return found;
  renewal_ = now + kLeastSeconds;
  return *kept_;
}

Result<Credentials> AwsCredentials::Find() {
  Credentials keys{Variable({"AWS_ACCESS_KEY_ID"}), Variable({"AWS_SECRET_ACCESS_KEY"}),
                   Variable({"AWS_SESSION_TOKEN"})};
  if (!keys.key_id.empty() || !keys.secret.empty()) {
    return Complete(std::move(keys), "AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY");
  }
  BUCKET_ASSIGN_OR_RETURN(const AwsProfile profile, AwsProfile::Read());
  const std::string token = profile.Get("web_identity_token_file", {"AWS_WEB_IDENTITY_TOKEN_FILE"});
  if (!token.empty()) return AssumeRole(profile, token);

  const std::string source = Cat("the profile '", profile.name(), "'");
  keys = {profile.Get("aws_access_key_id"), profile.Get("aws_secret_access_key"),
          profile.Get("aws_session_token")};
  // To pass over these would act as someone else than the user has chosen.
  for (const char* property : {"role_arn", "credential_process", "sso_account_id"}) {
    if (profile.Get(property).empty()) continue;
    return Error(Code::kUnauthenticated, source, " has ", property, ", which is not supported. ",
                 "Give keys, as `aws configure export-credentials` prints them");
  }
  if (!keys.key_id.empty() || !keys.secret.empty()) return Complete(std::move(keys), source);

  const std::string address = Variable({kMetadataVariable});
  if (!address.empty()) return AskMetadataService(address);
  return Error(Code::kUnauthenticated, "there are no credentials. Set AWS_ACCESS_KEY_ID and ",
               "AWS_SECRET_ACCESS_KEY, AWS_PROFILE or AWS_WEB_IDENTITY_TOKEN_FILE, or pass ",
               "--s3_metadata_service");
}

Result<Credentials> AwsCredentials::AssumeRole(const AwsProfile& profile,
                                               const std::string& token_path) {
  const std::string role = profile.Get("role_arn", {"AWS_ROLE_ARN"});
  if (role.empty()) {
    return Error(Code::kUnauthenticated, "AWS_WEB_IDENTITY_TOKEN_FILE needs AWS_ROLE_ARN too");
  }
  // Read each time, since Kubernetes replaces it.
  const std::string token = ReadSettingsFile(token_path).value_or("");
  if (token.empty()) {
    return Error(Code::kUnauthenticated, "cannot read a web identity token from ", token_path);
  }
  if (token_service_ == nullptr) {
    BUCKET_ASSIGN_OR_RETURN(Settings settings, Settings::ForAws("sts", "AWS_ENDPOINT_URL_STS"));
    BUCKET_ASSIGN_OR_RETURN(token_service_, Endpoint::Create(std::move(settings), host_, {}));
  }
  const std::string session = profile.Get("role_session_name", {"AWS_ROLE_SESSION_NAME"});
  HttpRequest request = RequestTo(*token_service_, "POST", "/");
  request.headers["Content-Type"] = "application/x-www-form-urlencoded";
  request.body = Cat(
      "Action=AssumeRoleWithWebIdentity&Version=2011-06-15&RoleArn=", EncodeParameter(role),
      "&RoleSessionName=", session.empty() ? Cat("tensord-", getpid()) : EncodeParameter(session),
      "&WebIdentityToken=", EncodeParameter(token));
  BUCKET_ASSIGN_OR_RETURN(const std::string answer, Ask(*token_service_, std::move(request), token,
                                                        " refuses the web identity token: "));
  const Xml given = Xml(answer).Child("AssumeRoleWithWebIdentityResult").Child("Credentials");
  return Complete({given.Text("AccessKeyId"), given.Text("SecretAccessKey"),
                   given.Text("SessionToken"), ParseUnixSeconds(given.Text("Expiration"))},
                  "the answer to the web identity token");
}

// Version 2 of the protocol, in which each request shows a token.
Result<Credentials> AwsCredentials::AskMetadataService(const std::string& address) {
  if (metadata_service_ == nullptr) {
    Settings settings;
    settings.url_setting = "--s3_metadata_service";
    BUCKET_ASSIGN_OR_RETURN(settings.url, Url::Parse(address, settings.url_setting));
    Endpoint::Options options;
    options.may_use_proxy = false;
    BUCKET_ASSIGN_OR_RETURN(metadata_service_,
                            Endpoint::Create(std::move(settings), host_, std::move(options)));
  }
  constexpr std::string_view kRefusal = " gives no credentials for this instance: ";
  HttpRequest opening = RequestTo(*metadata_service_, "PUT", "/latest/api/token");
  opening.headers["x-aws-ec2-metadata-token-ttl-seconds"] = "300";
  BUCKET_ASSIGN_OR_RETURN(const std::string token,
                          Ask(*metadata_service_, std::move(opening), "", kRefusal));
  const auto get = [&](std::string_view role) {
    HttpRequest request = RequestTo(*metadata_service_, "GET",
                                    Cat("/latest/meta-data/iam/security-credentials/", role));
    request.headers["x-aws-ec2-metadata-token"] = Trimmed(token);
    return Ask(*metadata_service_, std::move(request), token, kRefusal);
  };
  BUCKET_ASSIGN_OR_RETURN(const std::string role, get(""));
  BUCKET_ASSIGN_OR_RETURN(const std::string given, get(EncodeParameter(Trimmed(role))));
  return Complete({JsonField(given, "AccessKeyId"), JsonField(given, "SecretAccessKey"),
                   JsonField(given, "Token"), ParseUnixSeconds(JsonField(given, "Expiration"))},
                  "the metadata service");
}

}  // namespace tensord::bucket
