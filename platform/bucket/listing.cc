#include "tensord/platform/bucket/listing.h"

#include <algorithm>
#include <utility>

#include "tensord/platform/bucket/wire_text.h"

namespace tensord::bucket {

Result<std::vector<std::string>> ListKeys(Service& service, const ObjectName& directory,
                                          Depth depth, size_t enough) {
  constexpr size_t kPageSize = 1000;
  const std::string prefix = directory.AsPrefix();
  const ObjectName bucket{directory.bucket, ""};
  const std::string query = Cat(depth == Depth::kOneLevel ? "delimiter=%2F&" : "",
                                "list-type=2&max-keys=", std::min(enough, kPageSize),
                                "&prefix=", EncodeParameter(prefix));
  std::vector<std::string> keys;
  for (std::string token; keys.size() < enough;) {
    const std::string resume =
        token.empty() ? "" : Cat("continuation-token=", EncodeParameter(token), "&");
    BUCKET_ASSIGN_OR_RETURN(
        const HttpResponse response,
        service.Run(service.NewRequest("ListObjectsV2", "GET", bucket, resume + query), bucket));
    const Xml page(response.body);
    if (page.name() != "ListBucketResult") return service.NotAStore("no listing");
    for (const auto& [element, field] :
         {std::pair("Contents", "Key"), std::pair("CommonPrefixes", "Prefix")}) {
      for (const Xml& entry : page.Children(element)) {
        const std::string key = entry.Text(field);
        if (key.compare(0, prefix.size(), prefix) == 0) keys.push_back(key.substr(prefix.size()));
      }
    }
    if (page.Text("IsTruncated") != "true") break;
    std::string next = page.Text("NextContinuationToken");
    if (next.empty() || next == token) return service.NotAStore("a listing that does not go on");
    token = std::move(next);
  }
  std::sort(keys.begin(), keys.end());
  return keys;
}

}  // namespace tensord::bucket
