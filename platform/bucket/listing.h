#ifndef TENSORD_PLATFORM_BUCKET_LISTING_H_
#define TENSORD_PLATFORM_BUCKET_LISTING_H_

#include <cstddef>
#include <limits>
#include <string>
#include <vector>

#include "tensord/platform/bucket/result.h"
#include "tensord/platform/bucket/service.h"

namespace tensord::bucket {

enum class Depth { kOneLevel, kAll };

// The keys below `directory`, without its prefix, in order. A directory's ends in a slash, and the
// marker of this one is empty. It reads page after page, until it has `enough`.
Result<std::vector<std::string>> ListKeys(Service& service, const ObjectName& directory,
                                          Depth depth,
                                          size_t enough = std::numeric_limits<size_t>::max());

}  // namespace tensord::bucket

#endif  // TENSORD_PLATFORM_BUCKET_LISTING_H_
