// The text formats of requests and answers, through the library's coders. Call LoadAws first.
#ifndef TENSORD_PLATFORM_BUCKET_WIRE_TEXT_H_
#define TENSORD_PLATFORM_BUCKET_WIRE_TEXT_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tensord::bucket {

// Percent-encodes all but letters, digits and "-._~". The first also leaves slashes.
std::string EncodePath(std::string_view path);
std::string EncodeParameter(std::string_view value);

// From either an HTTP date or ISO 8601. Zero if it is neither.
int64_t ParseUnixSeconds(std::string_view date);
std::optional<uint64_t> ParseNumber(std::string_view digits);
std::string_view Trimmed(std::string_view text);

// A string member of a JSON object. Empty if there is none.
std::string JsonField(std::string_view object, std::string_view name);

// An XML element. One that is missing or malformed has no name and no children.
class Xml {
 public:
  Xml() = default;
  explicit Xml(std::string_view document);

  const std::string& name() const { return name_; }
  std::vector<Xml> Children(std::string_view name) const;
  // These take the first child of that name.
  Xml Child(std::string_view name) const;
  std::string Text(std::string_view name) const;

 private:
  std::string name_;
  std::vector<std::pair<std::string, std::string>> children_;  // Names, and contents as written.
};

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_WIRE_TEXT_H_
