// The functions of aws-c-s3, and of the libraries below it, which are loaded on first use.
//
// The default chain of credentials, the profile provider and the query of the instance type are
// left out on purpose: each may call the instance's metadata service.
#ifndef TENSORD_PLATFORM_BUCKET_AWS_LIBRARY_H_
#define TENSORD_PLATFORM_BUCKET_AWS_LIBRARY_H_

#include <string_view>

#include "aws/auth/credentials.h"
#include "aws/common/date_time.h"
#include "aws/common/json.h"
#include "aws/common/string.h"
#include "aws/common/uri.h"
#include "aws/common/xml_parser.h"
#include "aws/http/request_response.h"
#include "aws/io/channel_bootstrap.h"
#include "aws/io/event_loop.h"
#include "aws/io/host_resolver.h"
#include "aws/io/tls_channel_handler.h"
#include "aws/s3/s3_client.h"
#include "aws/sdkutils/aws_profile.h"
#include "tensord/platform/bucket/result.h"

// clang-format off
#define BUCKET_AWS_FUNCTIONS(X) \
  X(byte_buf_append_encoding_uri_param) X(byte_buf_append_encoding_uri_path) \
  X(byte_buf_append_unescaped_xml) X(client_bootstrap_new) X(credentials_new) \
  X(credentials_new_anonymous) X(credentials_release) X(date_time_as_epoch_secs) \
  X(date_time_init_from_str_cursor) X(default_allocator) X(error_str) \
  X(event_loop_group_new_default) X(future_s3_buffer_ticket_new) \
  X(future_s3_buffer_ticket_set_result_by_move) X(host_resolver_new_default) \
  X(http_headers_count) X(http_headers_get_index) X(http_message_add_header) \
  X(http_message_new_request) X(http_message_release) X(http_message_set_request_method) \
  X(http_message_set_request_path) X(json_value_destroy) X(json_value_get_from_object) \
  X(json_value_get_string) X(json_value_new_from_string) X(last_error) \
  X(profile_collection_get_profile) X(profile_collection_new_from_buffer) \
  X(profile_collection_release) X(profile_get_property) X(profile_property_get_value) \
  X(ref_count_init) X(s3_client_make_meta_request) X(s3_client_new) X(s3_library_init) \
  X(s3_meta_request_cancel) X(s3_meta_request_release) X(string_destroy) X(string_new_from_c_str) \
  X(tls_client_ctx_new) X(tls_connection_options_clean_up) \
  X(tls_connection_options_init_from_ctx) X(tls_ctx_options_clean_up) \
  X(tls_ctx_options_init_default_client) \
  X(tls_ctx_options_override_default_trust_store_from_path) X(tls_ctx_release) X(uri_clean_up) \
  X(uri_init_parse) X(xml_node_as_body) X(xml_node_get_name) X(xml_node_traverse) X(xml_parse)
// clang-format on

namespace tensord::bucket {

// Each function without its "aws_".
struct AwsLibrary {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares `name`.
#define BUCKET_DECLARE(name) decltype(&aws_##name) name;
  BUCKET_AWS_FUNCTIONS(BUCKET_DECLARE)
#undef BUCKET_DECLARE
  aws_allocator* allocator;
};

// Loads and initializes the libraries, once. Thread-safe.
Status LoadAws();
// Only after LoadAws has succeeded.
const AwsLibrary& Aws();

inline aws_byte_cursor Cursor(std::string_view bytes) {
  return {bytes.size(), reinterpret_cast<uint8_t*>(const_cast<char*>(bytes.data()))};
}
inline std::string_view View(aws_byte_cursor bytes) {
  return {reinterpret_cast<const char*>(bytes.ptr), bytes.len};
}
// With no room for more, if `size` is `capacity`.
inline aws_byte_buf Borrowed(char* bytes, size_t size, size_t capacity) {
  return {size, reinterpret_cast<uint8_t*>(bytes), capacity, nullptr};
}

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_AWS_LIBRARY_H_
