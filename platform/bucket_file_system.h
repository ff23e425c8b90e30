#ifndef TENSORD_PLATFORM_BUCKET_FILE_SYSTEM_H_
#define TENSORD_PLATFORM_BUCKET_FILE_SYSTEM_H_

#include <memory>
#include <string_view>

#include "tensord/platform/file_system.h"

namespace tensord {

// The buckets of "s3" or "gs". It loads nothing until it is used. Private to file_system.cc: use
// Files().
std::unique_ptr<FileSystem> NewBucketFileSystem(std::string_view scheme);

}  // namespace tensord

#endif  // TENSORD_PLATFORM_BUCKET_FILE_SYSTEM_H_
