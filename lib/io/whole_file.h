#ifndef TENSORD_LIB_IO_WHOLE_FILE_H_
#define TENSORD_LIB_IO_WHOLE_FILE_H_

#include <string>
#include <string_view>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/platform/status.h"

namespace tensord {

// The bytes of a file. Blocks, but ends soon after `cancellation`.
absl::StatusOr<std::string> ReadWholeFile(std::string_view path, const Cancellation& cancellation);

}  // namespace tensord

#endif  // TENSORD_LIB_IO_WHOLE_FILE_H_
