// Finds where a "host:port" points, as the system does: through NSS.
#ifndef TENSORD_PLATFORM_NAME_LOOKUP_H_
#define TENSORD_PLATFORM_NAME_LOOKUP_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/platform/status.h"

namespace tensord {

// Like "10.0.0.1:2222" or "[fe80::1%eth0]:2222", the preferred one first.
using NumericAddresses = std::vector<std::string>;

// Blocks, perhaps for many seconds. Gives at least one, or else UNAVAILABLE.
absl::StatusOr<NumericAddresses> LookUpAddress(std::string_view address);
// Calls `look_up` on a thread that no one joins, since a look-up cannot be interrupted and must not
// delay an exit. False if there is no thread for it.
bool RunOnLookUpThread(absl::AnyInvocable<void()> look_up);
// Whether an error of LookUpAddress says that there is no such name, and not that the resolver has
// failed.
bool IsUnknownName(const absl::Status& error);

// Nothing if the host is a name. Never blocks.
std::optional<std::string> AsNumericAddress(std::string_view address);

}  // namespace tensord

#endif  // TENSORD_PLATFORM_NAME_LOOKUP_H_
