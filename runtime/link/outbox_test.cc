#include "tensord/runtime/link/outbox.h"

#include <string>

#include "gtest/gtest.h"

namespace tensord {
namespace {

TEST(Outbox, JoinsLikeItemsInOneMessage) {
  Outbox outbox;
  for (uint64_t i = 0; i < 200; ++i) outbox.AddWant(5, {i, {}}, i);
  outbox.AddWant(5, {0, {1, 1}}, 200);
  for (uint64_t i = 0; i < 3; ++i) outbox.AddFailure(i, Aborted("why"));
  const OutgoingPacket packet = outbox.Take();
  EXPECT_TRUE(outbox.empty());
  ASSERT_EQ(packet.batch.items_size(), 3);
  EXPECT_EQ(packet.batch.items(0).want().edges_size(), 200);
  EXPECT_EQ(packet.batch.items(2).failure().tickets_size(), 3);
}

TEST(Outbox, ALargeTensorIsLentInPiecesThatOthersOvertake) {
  const Tensor large = Tensor::Zeros(DataType::kUint8, {3 * Outbox::kPieceBytes}).value();
  Outbox outbox;
  outbox.AddTensor(5, 1, large, false);
  EXPECT_EQ(outbox.Take().payload[0].bytes().data(), large.data());
  outbox.AddTensor(6, 2, Tensor::Scalar(1), false);
  const OutgoingPacket second = outbox.Take();
  EXPECT_EQ(second.batch.items(0).piece().ticket(), 2);
  EXPECT_EQ(second.batch.items(1).piece().offset(), Outbox::kPieceBytes);
  outbox.DropLargeTensors(5);
  EXPECT_TRUE(outbox.empty());
}

TEST(Outbox, ALargePayloadIsAlignedOnASocket) {
  for (size_t message_size = 0; message_size < 40; ++message_size) {
    Outbox outbox;
    outbox.AddFailure(1, Aborted(std::string(message_size, 'a')));
    outbox.AddTensor(5, 2, Tensor::Zeros(DataType::kUint8, {100'000}).value(), false);
    EXPECT_EQ((sizeof(uint64_t) + outbox.Take().Serialize().front().bytes().size()) % 32, 0);
  }
}

}  // namespace
}  // namespace tensord
