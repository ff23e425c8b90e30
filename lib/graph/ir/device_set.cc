#include "tensord/lib/graph/ir/device_set.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "tensord/lib/framework/rendezvous.h"

namespace tensord {

absl::StatusOr<DeviceSet> DeviceSet::Create(std::vector<Device> devices) {
  if (devices.empty()) return FailedPrecondition("No devices are registered");
  DeviceSet set;
  set.devices_ = std::move(devices);
  for (DeviceId id = 0; id < set.size(); ++id) {
    ASSIGN_OR_RETURN(DeviceName name, DeviceName::Parse(set[id].name));
    if (!name.job || !name.replica || !name.task || !name.type || !name.id) {
      return InvalidArgument("'", set[id].name, "' is not the full name of a device");
    }
    set.names_.push_back(std::move(name));
    set.by_preference_.push_back(id);
  }
  const auto rank = [&set](DeviceId id) {
    return std::tuple<bool, bool, bool, std::string_view>(
        set.name(id).type != "CPU", id != 0, set.task(id) != set.task(0), set[id].name);
  };
  std::sort(set.by_preference_.begin(), set.by_preference_.end(),
            [&](DeviceId a, DeviceId b) { return rank(a) < rank(b); });
  return set;
}

std::string_view DeviceSet::task(DeviceId id) const { return TaskOfDevice(devices_[id].name); }

std::optional<DeviceId> DeviceSet::BestMatch(const DeviceName& wanted) const {
  for (const DeviceId id : by_preference_) {
    if (wanted.IsCompatibleWith(names_[id])) return id;
  }
  return std::nullopt;
}

std::string DeviceSet::ToString() const {
  std::string text;
  for (const DeviceId id : by_preference_) {
    absl::StrAppend(&text, text.empty() ? "[ " : ", ", devices_[id].name);
  }
  return text + " ]";
}

}  // namespace tensord
