#ifndef TENSORD_LIB_GRAPH_IR_DEVICE_SET_H_
#define TENSORD_LIB_GRAPH_IR_DEVICE_SET_H_

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/device.h"
#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/lib/graph/ir/graph.h"

namespace tensord {

// The devices that a graph may use. The first is the default. Immutable.
class DeviceSet {
 public:
  // There must be at least one, and each needs a full name.
  static absl::StatusOr<DeviceSet> Create(std::vector<Device> devices);

  int size() const { return static_cast<int>(devices_.size()); }
  const Device& operator[](DeviceId id) const { return devices_[id]; }
  const DeviceName& name(DeviceId id) const { return names_[id]; }
  std::string_view task(DeviceId id) const;

  // Of those that match: a CPU before any other type, then the default's task, then by name.
  std::optional<DeviceId> BestMatch(const DeviceName& wanted) const;
  // "[ a, b ]", for errors.
  std::string ToString() const;

 private:
  DeviceSet() = default;

  std::vector<Device> devices_;
  std::vector<DeviceName> names_;
  std::vector<DeviceId> by_preference_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_GRAPH_IR_DEVICE_SET_H_
