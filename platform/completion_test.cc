#include "tensord/platform/completion.h"

#include <vector>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(ForEachAsync, EndsAfterTheLastPartWithTheFirstError) {
  std::vector<Done> parts;
  std::vector<absl::Status> outcomes;
  const auto record = [&](const absl::Status& status) { outcomes.push_back(status); };
  const auto hold = [&](size_t /*index*/, Done part) { parts.push_back(std::move(part)); };
  ForEachAsync(0, hold, record);
  ForEachAsync(3, hold, record);
  parts[2](Aborted("first"));
  parts[0](Internal("second"));
  EXPECT_EQ(outcomes.size(), 1);
  parts[1](absl::OkStatus());
  EXPECT_EQ(outcomes, (std::vector{absl::OkStatus(), Aborted("first")}));
}

TEST(InFlight, ClosingRefusesNewWorkAndWaitsForTheRest) {
  InFlight work;
  InFlight::Ticket ticket = work.Enter();
  int closed = 0;
  for (int i = 0; i < 2; ++i) work.Close([&] { ++closed; });
  EXPECT_EQ(work.Enter(), nullptr);
  EXPECT_EQ(closed, 0);
  ticket = nullptr;
  EXPECT_EQ(closed, 2);
  work.CloseAndWait();
}

}  // namespace
}  // namespace tensord
