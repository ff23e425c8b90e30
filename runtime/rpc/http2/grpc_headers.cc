#include "tensord/runtime/rpc/http2/grpc_headers.h"

#include <algorithm>
#include <cstdint>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"

namespace tensord {
namespace {

constexpr std::string_view kCode = "grpc-status";
constexpr std::string_view kMessage = "grpc-message";
constexpr std::string_view kDetails = "grpc-status-details-bin";

constexpr int64_t kMaxCount = 99'999'999;
constexpr size_t kMaxQuotedBytes = 32;

struct Unit {
  std::string_view letter;
  absl::Duration length;
};

constexpr Unit kUnits[] = {
    {"n", absl::Nanoseconds(1)}, {"u", absl::Microseconds(1)}, {"m", absl::Milliseconds(1)},
    {"S", absl::Seconds(1)},     {"M", absl::Minutes(1)},      {"H", absl::Hours(1)},
};

std::string PercentEncode(std::string_view text) {
  std::string encoded;
  for (size_t i = 0; i < text.size(); ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    const bool is_outer_space = byte == ' ' && (i == 0 || i + 1 == text.size());  // HTTP's rule.
    if (byte < ' ' || byte > '~' || byte == '%' || is_outer_space) {
      absl::StrAppendFormat(&encoded, "%%%02X", byte);
    } else {
      encoded += text[i];
    }
  }
  return encoded;
}

// A '%' that starts no escape stays, as gRPC's specification asks.
std::string PercentDecode(std::string_view text) {
  std::string decoded;
  std::string byte;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '%' && i + 2 < text.size() &&
        absl::HexStringToBytes(text.substr(i + 1, 2), &byte)) {
      decoded += byte;
      i += 2;
    } else {
      decoded += text[i];
    }
  }
  return decoded;
}

std::string UnpaddedBase64(std::string_view bytes) {
  std::string encoded = absl::Base64Escape(bytes);
  encoded.erase(encoded.find_last_not_of('=') + 1);
  return encoded;
}

// gRPC's doc/http-grpc-status-mapping.md.
grpc::StatusCode CodeOfHttpStatus(int http_status) {
  switch (http_status) {
    case 400:
      return grpc::StatusCode::INTERNAL;
    case 401:
      return grpc::StatusCode::UNAUTHENTICATED;
    case 403:
      return grpc::StatusCode::PERMISSION_DENIED;
    case 404:
      return grpc::StatusCode::UNIMPLEMENTED;
    case 429:
    case 502:
    case 503:
    case 504:
      return grpc::StatusCode::UNAVAILABLE;
    default:
      return grpc::StatusCode::UNKNOWN;
  }
}

}  // namespace

std::string FormatTimeout(absl::Duration timeout) {
  for (const Unit& unit : kUnits) {
    if (timeout > kMaxCount * unit.length) continue;
    const int64_t count = absl::Ceil(timeout, unit.length) / unit.length;
    return absl::StrCat(std::max<int64_t>(count, 1), unit.letter);
  }
  return absl::StrCat(kMaxCount, "H");
}

absl::StatusOr<absl::Duration> ParseTimeout(std::string_view value) {
  for (const Unit& unit : kUnits) {
    std::string_view digits = value;
    int64_t count = 0;
    if (absl::ConsumeSuffix(&digits, unit.letter) && absl::c_all_of(digits, absl::ascii_isdigit) &&
        absl::SimpleAtoi(digits, &count)) {
      return count * unit.length;
    }
  }
  return Internal(kTimeoutHeader, ": want digits and one of the units H, M, S, m, u and n, got '",
                  absl::CEscape(value.substr(0, kMaxQuotedBytes)), "'");
}

OwnedHeaders HeadersOf(const grpc::Status& status) {
  OwnedHeaders headers = {{kCode, absl::StrCat(static_cast<int>(status.error_code()))}};
  if (const std::string message = status.error_message(); !message.empty()) {
    headers.emplace_back(kMessage, PercentEncode(message));
  }
  if (const std::string details = status.error_details(); !details.empty()) {
    headers.emplace_back(kDetails, UnpaddedBase64(details));
  }
  return headers;
}

void StatusParser::Add(std::string_view name, std::string_view value) {
  if (name == kCode) {
    int code = 0;
    const bool is_known = absl::SimpleAtoi(value, &code) && code >= grpc::StatusCode::OK &&
                          code <= grpc::StatusCode::UNAUTHENTICATED;
    code_ = is_known ? static_cast<grpc::StatusCode>(code) : grpc::StatusCode::UNKNOWN;
  } else if (name == ":status") {
    if (!absl::SimpleAtoi(value, &http_status_)) http_status_ = 0;
  } else if (name == "content-type") {
    has_grpc_type_ = absl::StartsWith(value, kGrpcContentType);
  } else if (name == kMessage) {
    message_ = PercentDecode(value);
  } else if (name == kDetails && !absl::Base64Unescape(value, &details_)) {
    details_.clear();
  }
}

bool StatusParser::is_grpc() const { return http_status_ == 200 && has_grpc_type_; }

grpc::Status StatusParser::status() const {
  if (code_) return {*code_, message_, details_};
  return {CodeOfHttpStatus(http_status_),
          absl::StrCat("The answer is not gRPC's. Its HTTP status is ", http_status_)};
}

}  // namespace tensord
