#ifndef TENSORD_PLATFORM_LOCAL_FILE_SYSTEM_H_
#define TENSORD_PLATFORM_LOCAL_FILE_SYSTEM_H_

#include <memory>

#include "tensord/platform/file_system.h"

namespace tensord {

// The operating system's files, by plain paths or with "file://" before them. Private to
// file_system.cc: use Files().
std::unique_ptr<FileSystem> NewLocalFileSystem();

}  // namespace tensord

#endif  // TENSORD_PLATFORM_LOCAL_FILE_SYSTEM_H_
