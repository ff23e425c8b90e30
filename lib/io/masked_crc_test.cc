#include "tensord/lib/io/masked_crc.h"

#include <cstddef>
#include <random>
#include <string>
#include <string_view>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(ExtendCrc, AgreesWithAbseil) {
  std::string bytes(100'000, '\0');
  std::mt19937 random(1);
  for (char& byte : bytes) byte = static_cast<char>(random());
  for (const size_t size : {0, 1, 7, 8, 9, 32'767, 32'768, 32'784, 99'999}) {
    const std::string_view some(&bytes[1], size);
    EXPECT_EQ(ExtendCrc(absl::crc32c_t{77}, some), absl::ExtendCrc32c(absl::crc32c_t{77}, some));
  }
}

}  // namespace
}  // namespace tensord
