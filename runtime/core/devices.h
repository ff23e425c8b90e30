// Devices, and the attributes by which tasks tell each other of them.
#ifndef TENSORD_RUNTIME_CORE_DEVICES_H_
#define TENSORD_RUNTIME_CORE_DEVICES_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tensord/lib/framework/device.h"
#include "tensord/protobuf/cluster.pb.h"

namespace tensord {

// A task's own devices, each with a fresh incarnation and no state.
std::vector<Device> NewCpuDevices(std::string_view task, int count);
// Empty state for a device of that task.
std::shared_ptr<ResourceMgr> NewResources(std::string_view task);

// Those of `devices` whose incarnation none of `others` has.
std::vector<Device> DevicesOnlyIn(const std::vector<Device>& devices,
                                  const std::vector<Device>& others);

// The device's name once its task is called `task`.
std::string RenamedDevice(std::string_view device, std::string_view task);

tensorflow::DeviceAttributes AttributesOf(const Device& device);
// Has no resources.
Device DeviceFrom(const tensorflow::DeviceAttributes& attributes);

}  // namespace tensord

#endif  // TENSORD_RUNTIME_CORE_DEVICES_H_
