#include "tensord/lib/graph/ir/device_name.h"

#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

DeviceName Name(const char* text) { return DeviceName::Parse(text).value(); }

TEST(DeviceNameTest, EverySpellingHasOneCanonicalForm) {
  for (const auto& [text, canonical] : {
           std::pair("", ""),
           {"/", ""},
           {"/cpu:0", "/device:CPU:0"},
           {"/task:1/job:ps", "/job:ps/task:1"},
           {"/job:*/replica:*/device:GPU", "/device:GPU:*"},
           {"/device:*:2", "/device:*:2"},
           {"/job:a_1/replica:0/task:3/device:XLA_CPU:1",
            "/job:a_1/replica:0/task:3/device:XLA_CPU:1"},
       }) {
    EXPECT_EQ(Name(text).ToString(), canonical);
  }
}

TEST(DeviceNameTest, RejectsMalformedNames) {
  for (const char* text : {"not a device", "/job:", "/job:1", "/task:-1", "/task:99999999999",
                           "/cpu", "/tpu:0", "/device:CPU:", "/device:CPU:0:1"}) {
    EXPECT_ERROR(DeviceName::Parse(text), kInvalidArgument, text);
  }
}

TEST(DeviceNameTest, OpenPartsAgreeWithAnything) {
  EXPECT_TRUE(Name("/job:ps").IsCompatibleWith(Name("/task:1/cpu:0")));
  EXPECT_FALSE(Name("/job:ps/task:0").IsCompatibleWith(Name("/task:1")));
  EXPECT_EQ(Name("/job:ps/cpu:1").CompletedBy(Name("/job:w/task:2")).ToString(),
            "/job:ps/task:2/device:CPU:1");
}

}  // namespace
}  // namespace tensord
