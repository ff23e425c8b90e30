#include "tensord/runtime/core/devices.h"

#include "absl/container/flat_hash_set.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/platform/memory_limit.h"
#include "tensord/platform/random.h"

namespace tensord {

std::vector<Device> NewCpuDevices(std::string_view task, int count) {
  std::vector<Device> devices;
  devices.reserve(count);
  for (int i = 0; i < count; ++i) {
    devices.push_back({absl::StrCat(task, "/device:CPU:", i), RandomId(), NewResources(task)});
  }
  return devices;
}

std::shared_ptr<ResourceMgr> NewResources(std::string_view task) {
  // The default container is named after the job.
  return ResourceMgr::Create(DeviceName::Parse(task).value_or(DeviceName()).job.value_or(""));
}

std::vector<Device> DevicesOnlyIn(const std::vector<Device>& devices,
                                  const std::vector<Device>& others) {
  absl::flat_hash_set<Incarnation> known;
  for (const Device& other : others) known.insert(other.incarnation);
  std::vector<Device> rest;
  for (const Device& device : devices) {
    if (!known.contains(device.incarnation)) rest.push_back(device);
  }
  return rest;
}

std::string RenamedDevice(std::string_view device, std::string_view task) {
  return absl::StrCat(task, device.substr(TaskOfDevice(device).size()));
}

tensorflow::DeviceAttributes AttributesOf(const Device& device) {
  tensorflow::DeviceAttributes attributes;
  attributes.set_name(device.name);
  attributes.set_device_type("CPU");
  attributes.set_memory_limit(static_cast<int64_t>(MemoryLimitBytes()));
  attributes.set_incarnation(device.incarnation);
  return attributes;
}

Device DeviceFrom(const tensorflow::DeviceAttributes& attributes) {
  return {attributes.name(), attributes.incarnation(), nullptr};
}

}  // namespace tensord
