#include "tensord/runtime/rpc/coding/grpc_coding.h"

#include <string>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"
#include "tensord/protobuf/worker.pb.h"

namespace tensord {
namespace {

TEST(GrpcCodingTest, AStatusKeepsItsCodeMessageAndPayloads) {
  for (const absl::Status& status : {absl::OkStatus(), NotFound("x"), AsDerived(Internal("echo")),
                                     AsPossiblyRestarted(AsDerived(Aborted("both")))}) {
    EXPECT_EQ(FromGrpc(ToGrpc(status)), status);
  }
}

TEST(GrpcCodingTest, ALongMessageIsCut) {
  EXPECT_EQ(FromGrpc(ToGrpc(AsDerived(OutOfRange(std::string(1 << 20, 'a'))))),
            AsDerived(OutOfRange(std::string(3072, 'a'), " ... [truncated]")));
}

TEST(GrpcCodingTest, ACancelledCallIsDerived) {
  EXPECT_TRUE(IsDerived(FromGrpc(grpc::Status::CANCELLED)));
}

TEST(GrpcCodingTest, ForeignDetailsAreIgnored) {
  EXPECT_EQ(FromGrpc({grpc::StatusCode::ABORTED, "why", "\xff\xff"}), Aborted("why"));
}

TEST(GrpcCodingTest, MessagesOfAnySizeComeBack) {
  for (const size_t size : {0, 5, 1 << 20}) {
    tensorflow::RecvTensorRequest sent;
    sent.set_rendezvous_key(std::string(size, 'k'));
    ASSERT_OK_AND_ASSIGN(const grpc::ByteBuffer bytes, Serialize(sent));
    tensorflow::RecvTensorRequest received;
    received.set_step_id(7);
    ASSERT_OK(Parse(bytes, received));
    EXPECT_EQ(received.SerializeAsString(), sent.SerializeAsString());
  }
}

TEST(GrpcCodingTest, OtherBytesAreRefused) {
  const grpc::Slice garbage = GiveSlice("\xff\xff\xff");
  tensorflow::RecvTensorRequest request;
  EXPECT_ERROR(Parse({&garbage, 1}, request), kInvalidArgument, "RecvTensorRequest");
  EXPECT_ERROR(Parse({}, request), kInvalidArgument, "RecvTensorRequest");
}

TEST(GrpcCodingTest, AMessageIsSmallerThanTwoGiB) {
  EXPECT_OK(CheckMessageSize((size_t{1} << 31) - 1));
  EXPECT_ERROR(CheckMessageSize(size_t{1} << 31), kResourceExhausted, "2 GiB");
}

TEST(GrpcCodingTest, ALentSliceHoldsItsTensor) {
  ASSERT_OK_AND_ASSIGN(const Tensor tensor, Tensor::Zeros(DataType::kUint8, {100}));
  {
    const grpc::Slice slice = LendSlice(tensor, 10, 80);
    EXPECT_EQ(slice.begin(), tensor.data<uint8_t>() + 10);
    EXPECT_EQ(slice.size(), 80);
    EXPECT_FALSE(tensor.IsSoleOwner());
  }
  EXPECT_TRUE(tensor.IsSoleOwner());
}

}  // namespace
}  // namespace tensord
