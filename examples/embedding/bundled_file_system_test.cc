#include <string>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/platform/file_system.h"

namespace {

using tensord::Files;

TEST(BundledFileSystemTest, ServesItsSchemeForReadingOnly) {
  const auto file = Files().OpenForReading("bundled://model.pbtxt").value();
  std::string text(1000, '\0');
  text.resize(file->Read(0, absl::MakeSpan(text)).value());
  EXPECT_THAT(text, testing::HasSubstr("MovingAverage"));
  EXPECT_EQ(Files().Stat("bundled://model.pbtxt").value().size, text.size());

  EXPECT_TRUE(absl::IsNotFound(Files().Stat("bundled://other").status()));
  EXPECT_TRUE(absl::IsUnimplemented(Files().Delete("bundled://model.pbtxt")));
}

}  // namespace
