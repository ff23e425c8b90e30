#include "tensord/runtime/link/outbox.h"

#include <string>
#include <vector>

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
  ASSERT_EQ(packet.batch->items_size(), 3);
  EXPECT_EQ(packet.batch->items(0).want().edges_size(), 200);
  EXPECT_EQ(packet.batch->items(2).failure().transfers_size(), 3);
}

TEST(Outbox, TwoHundredSmallTensorsLeaveInOneMessage) {
  Outbox outbox;
  for (int i = 0; i < 200; ++i) outbox.AddTensor({}, i, Tensor::Scalar(i));
  EXPECT_EQ(outbox.Take().payload.size(), 200 * sizeof(int));
  EXPECT_TRUE(outbox.empty());
}

TEST(Outbox, ALargeTensorLeavesInPiecesThatOthersOvertake) {
  const Tensor large = Tensor::Zeros(DataType::kUint8, {3 * Outbox::kPieceBytes}).value();
  Outbox outbox;
  outbox.AddTensor(TransferOwner::Call(5), 1, large);
  EXPECT_EQ(outbox.Take().payload.size(), Outbox::kPieceBytes);
  outbox.AddTensor({}, 2, Tensor::Scalar(1));
  const OutgoingPacket second = outbox.Take();
  EXPECT_EQ(second.batch->items(0).piece().transfer(), 2);
  EXPECT_EQ(second.batch->items(1).piece().offset(), Outbox::kPieceBytes);
  outbox.DropLargeTensors(TransferOwner::Step(5));
  EXPECT_FALSE(outbox.empty());
  outbox.DropLargeTensors(TransferOwner::Call(5));
  EXPECT_TRUE(outbox.empty());
}

TEST(Outbox, ALargeTensorNeverOvertakesTheCallThatAnnouncesIt) {
  const Tensor medium = Tensor::Zeros(DataType::kUint8, {Outbox::kPieceBytes}).value();
  const Tensor large = Tensor::Zeros(DataType::kUint8, {2 * Outbox::kPieceBytes}).value();
  Outbox outbox;
  for (int i = 0; i < 2; ++i) outbox.AddTensor({}, i, medium);
  outbox.AddItem().mutable_call();
  outbox.AddTensor(TransferOwner::Call(0), 7, large);
  for (int i = 0; i < 2; ++i) EXPECT_EQ(outbox.Take().batch->items_size(), 1);
  const OutgoingPacket third = outbox.Take();
  EXPECT_TRUE(third.batch->items(0).has_call());
  EXPECT_EQ(third.batch->items(1).piece().transfer(), 7);
}

TEST(Outbox, OwnersOfLargeTensorsTakeTurnsAndEachKeepsItsOrder) {
  const Tensor large = Tensor::Zeros(DataType::kUint8, {2 * Outbox::kPieceBytes}).value();
  Outbox outbox;
  for (const TransferId id : {1, 2}) outbox.AddTensor(TransferOwner::Reply(0), id, large);
  outbox.AddTensor(TransferOwner::Step(0), 3, large);
  std::vector<TransferId> order;
  while (!outbox.empty()) order.push_back(outbox.Take().batch->items(0).piece().transfer());
  EXPECT_EQ(order, std::vector<TransferId>({1, 3, 1, 3, 2, 2}));
}

TEST(Outbox, APingOvertakesEverything) {
  const Tensor medium = Tensor::Zeros(DataType::kUint8, {Outbox::kPieceBytes}).value();
  Outbox outbox;
  for (int i = 0; i < 10; ++i) outbox.AddTensor({}, i, medium);
  outbox.AddPing(/*wants_answer=*/true);
  outbox.AddPing(/*wants_answer=*/false);
  const OutgoingPacket first = outbox.Take();
  EXPECT_TRUE(first.batch->items(0).ping());
  EXPECT_EQ(first.payload.size(), 0);
}

TEST(Outbox, ALargePayloadIsAlignedOnASocket) {
  const Tensor payload = Tensor::Zeros(DataType::kUint8, {100'000}).value();
  for (size_t message_size = 0; message_size < 40; ++message_size) {
    Outbox outbox;
    outbox.AddFailure(1, Aborted(std::string(message_size, 'a')));
    outbox.AddTensor({}, 2, payload);
    SendQueue queue;
    outbox.Take().WriteTo(queue);
    EXPECT_EQ((queue.size() - payload.num_bytes()) % 32, 0);
  }
}

}  // namespace
}  // namespace tensord
