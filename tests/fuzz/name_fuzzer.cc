// The input is a device's name, a rendezvous key, or the slice of a checkpoint's tensor.
#include "absl/log/check.h"
#include "tensord/lib/framework/rendezvous.h"
#include "tensord/lib/graph/ir/device_name.h"
#include "tensord/lib/io/tensor_slice.h"
#include "tensord/protobuf/tensor_bundle.pb.h"
#include "tensord/runtime/collective/mailboxes.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {

// Whatever is accepted reads the same once it has been written out.
absl::Status ParseFuzzInput(std::string_view input) {
  if (const auto device = DeviceName::Parse(input); device.ok()) {
    const std::string text = device->ToString();
    CHECK_EQ(DeviceName::Parse(text).value().ToString(), text);
  } else if (const auto key = ParseRendezvousKey(input); key.ok()) {
    const std::string text = key->first.Key(key->second);
    const auto [edge, position] = ParseRendezvousKey(text).value();
    CHECK(edge.id() == key->first.id() && edge.Key(position) == text);
  } else if (const auto address = MailAddress::FromKey(input)) {
    CHECK_EQ(MailAddress::FromKey(address->Key()).value().Key(), address->Key());
  } else {
    ASSIGN_OR_RETURN(const TensorSlice slice, TensorSlice::Parse(input));
    tensorflow::TensorSliceProto proto;
    slice.ToProto(proto);
    CHECK_EQ(TensorSlice::FromProto(slice.whole(), proto).value().Key("t"), slice.Key("t"));
  }
  return absl::OkStatus();
}

std::vector<std::string> FuzzSeeds() {
  const std::string device = "/job:ps/replica:0/task:12/device:CPU:0";
  return {device, "/job:*/task:*/cpu:1", Edge(device, 0xAB, device, "edge_1_x").Key({3, 4}),
          MailAddress{5, 6}.Key(), "10 4 2,3:-"};
}

}  // namespace tensord
