#include "tensord/platform/bucket/wire_text.h"

#include <charconv>

#include "tensord/platform/bucket/aws_library.h"

namespace tensord::bucket {
namespace {

// The coders insist on an allocator, so `text` must have all the room that they ask for.
aws_byte_buf RoomIn(std::string& text) {
  aws_byte_buf room = Borrowed(text.data(), 0, text.size());
  room.allocator = Aws().allocator;
  return room;
}

std::string Encode(std::string_view text, int (*append)(aws_byte_buf*, const aws_byte_cursor*)) {
  std::string encoded(3 * text.size() + 1, '\0');
  aws_byte_buf room = RoomIn(encoded);
  const aws_byte_cursor source = Cursor(text);
  append(&room, &source);
  encoded.resize(room.len);
  return encoded;
}

}  // namespace

std::string EncodePath(std::string_view path) {
  return Encode(path, Aws().byte_buf_append_encoding_uri_path);
}

std::string EncodeParameter(std::string_view value) {
  return Encode(value, Aws().byte_buf_append_encoding_uri_param);
}

int64_t ParseUnixSeconds(std::string_view date) {
  aws_date_time time = {};
  const aws_byte_cursor text = Cursor(date);
  if (date.empty() ||
      Aws().date_time_init_from_str_cursor(&time, &text, AWS_DATE_FORMAT_AUTO_DETECT) != 0) {
    return 0;
  }
  return static_cast<int64_t>(Aws().date_time_as_epoch_secs(&time));
}

std::optional<uint64_t> ParseNumber(std::string_view digits) {
  uint64_t number = 0;
  const char* const end = digits.data() + digits.size();
  const std::from_chars_result parsed = std::from_chars(end - digits.size(), end, number);
  return parsed.ec == std::errc() && parsed.ptr == end ? std::optional(number) : std::nullopt;
}

std::string_view Trimmed(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  constexpr std::string_view kSpaces = " \t\r\n";
  if (text.substr(0, 3) == kByteOrderMark) text.remove_prefix(3);
  text = text.substr(0, text.find_last_not_of(kSpaces) + 1);
  return text.empty() ? text : text.substr(text.find_first_not_of(kSpaces));
}

std::string JsonField(std::string_view object, std::string_view name) {
  aws_json_value* const root = Aws().json_value_new_from_string(Aws().allocator, Cursor(object));
  if (root == nullptr) return "";
  const aws_json_value* const field = Aws().json_value_get_from_object(root, Cursor(name));
  aws_byte_cursor value = {};
  if (field != nullptr) Aws().json_value_get_string(field, &value);
  std::string text(View(value));
  Aws().json_value_destroy(root);
  return text;
}

Xml::Xml(std::string_view document) {
  static constexpr auto kAddChild = [](aws_xml_node* node, void* self) {
    const std::string_view name = View(Aws().xml_node_get_name(node));
    aws_byte_cursor contents = {};
    const int failed = Aws().xml_node_as_body(node, &contents);
    static_cast<Xml*>(self)->children_.emplace_back(name, View(contents));
    return failed;
  };
  aws_xml_parser_options options = {};
  options.doc = Cursor(document);
  options.user_data = this;
  options.on_root_encountered = [](aws_xml_node* root, void* self) {
    static_cast<Xml*>(self)->name_ = View(Aws().xml_node_get_name(root));
    return Aws().xml_node_traverse(root, kAddChild, self);
  };
  if (document.empty() || Aws().xml_parse(Aws().allocator, &options) != 0) *this = Xml();
}

std::vector<Xml> Xml::Children(std::string_view name) const {
  std::vector<Xml> found;
  for (const auto& [child, contents] : children_) {
    if (child == name) found.emplace_back(Cat("<", name, ">", contents, "</", name, ">"));
  }
  return found;
}

Xml Xml::Child(std::string_view name) const {
  std::vector<Xml> found = Children(name);
  return found.empty() ? Xml() : std::move(found.front());
}

std::string Xml::Text(std::string_view name) const {
  for (const auto& [child, contents] : children_) {
    if (child != name || contents.empty()) continue;
    std::string text(contents.size(), '\0');
    aws_byte_buf room = RoomIn(text);
    if (Aws().byte_buf_append_unescaped_xml(Aws().allocator, Cursor(contents), &room) != 0) break;
    text.resize(room.len);
    return text;
  }
  return "";
}

}  // namespace tensord::bucket
