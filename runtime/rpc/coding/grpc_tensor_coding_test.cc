#include "tensord/runtime/rpc/coding/grpc_tensor_coding.h"

#include <algorithm>
#include <numeric>
#include <string>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/status_testing.h"
#include "tensord/runtime/rpc/coding/grpc_coding.h"

namespace tensord {
namespace {

using tensorflow::RecvTensorResponse;

constexpr int64_t kLarge = 10'000;  // Elements enough for the paths that avoid copies.

Tensor Counting(const Shape& shape) {
  Tensor tensor = Tensor::Allocate(DataType::kInt32, shape).value();
  std::iota(tensor.mutable_span<int32_t>().begin(), tensor.mutable_span<int32_t>().end(), 0);
  return tensor;
}

RecvTensorResponse ResponseWith(const Tensor& value) {
  RecvTensorResponse response;
  EXPECT_OK(EncodeTensor(value, *response.mutable_tensor()));
  return response;
}

bool AreEqual(const Tensor& a, const Tensor& b) {
  return ResponseWith(a).SerializeAsString() == ResponseWith(b).SerializeAsString();
}

// In pieces that cut through fields, as the network gives them.
absl::StatusOr<DecodedRecvTensor> Decode(const std::string& bytes) {
  constexpr size_t kPieceBytes = 7;
  std::vector<grpc::Slice> slices;
  for (size_t at = 0; at < bytes.size(); at += kPieceBytes) {
    slices.emplace_back(bytes.substr(at, kPieceBytes));
  }
  return DecodeRecvTensorResponse({slices.data(), slices.size()});
}

TEST(GrpcTensorCodingTest, AResponseLendsItsLargeFetchesAndKeepsTheirOrder) {
  InMemoryMessage<tensorflow::RunStepResponse> response;
  response.mutable_fields().mutable_metadata()->add_partition_graphs();
  const Tensor large = Counting({kLarge});
  for (const Tensor& value :
       {large, Counting({2}), Tensor::Scalar<std::string>("s"), large, large}) {
    ASSERT_OK(response.AddTensor(absl::StrCat("fetch", response.num_tensors()), value));
  }
  const std::string expected = response.ToProto()->SerializeAsString();
  ASSERT_OK_AND_ASSIGN(const grpc::ByteBuffer bytes, EncodeResponse(response));
  tensorflow::RunStepResponse parsed;
  ASSERT_OK(Parse(bytes, parsed));
  EXPECT_TRUE(parsed.SerializeAsString() == expected);
  std::vector<grpc::Slice> slices;
  ASSERT_TRUE(bytes.Dump(&slices).ok());
  EXPECT_EQ(std::count_if(
                slices.begin(), slices.end(),
                [&](const grpc::Slice& slice) { return BytesOf(slice).data() == large.data(); }),
            3);
}

TEST(GrpcTensorCodingTest, FloatsThatEndALargeMessageStayInItAndOutliveIt) {
  Tensor value = Tensor::Allocate(DataType::kFloat, {7, kLarge + 1}).value();
  std::iota(value.mutable_span<float>().begin(), value.mutable_span<float>().end(), 0);
  for (const bool has_trailer : {false, true}) {
    RecvTensorResponse response = ResponseWith(value);
    response.set_require_ack(has_trailer);
    const std::string bytes = response.SerializeAsString();
    ASSERT_OK_AND_ASSIGN(grpc::Slice message, NewSlice(bytes.size()));
    bytes.copy(WritableBytesOf(message).data(), bytes.size());
    ASSERT_OK_AND_ASSIGN(const DecodedRecvTensor decoded, DecodeRecvTensorResponse({&message, 1}));
    const Tensor& got = decoded.tensor.value;
    EXPECT_EQ(got.data<uint8_t>() + got.num_bytes() == message.end(), !has_trailer);
    message = grpc::Slice();
    EXPECT_TRUE(got.IsSoleOwner());
    EXPECT_TRUE(AreEqual(got, value));
    EXPECT_EQ(decoded.require_ack, has_trailer);
  }
}

TEST(GrpcTensorCodingTest, AgreesWithProtobufInBothDirections) {
  for (const Tensor& value :
       {Counting({}), Counting({0, 3}), Counting({4095}), Counting({4096}), Counting({3, kLarge}),
        Counting({3, kLarge}).Rows(1, 2), Tensor::Scalar(std::string(4 * kLarge, 's'))}) {
    SCOPED_TRACE(absl::StrCat(value.dtype(), value.shape()));
    ASSERT_OK_AND_ASSIGN(const grpc::ByteBuffer bytes, EncodeRecvTensorResponse({value, 42}));
    RecvTensorResponse parsed;
    ASSERT_OK(Parse(bytes, parsed));
    RecvTensorResponse expected = ResponseWith(value);
    expected.set_send_start_micros(42);
    EXPECT_TRUE(parsed.SerializeAsString() == expected.SerializeAsString());

    for (const auto& decoded :
         {DecodeRecvTensorResponse(bytes), Decode(expected.SerializeAsString())}) {
      ASSERT_OK(decoded);
      EXPECT_TRUE(AreEqual(decoded->tensor.value, value));
      EXPECT_EQ(decoded->tensor.sent_micros, 42);
      EXPECT_FALSE(decoded->require_ack);
    }
  }
}

TEST(GrpcTensorCodingTest, ALargeTensorIsLentNotCopied) {
  const Tensor value = Counting({kLarge});
  absl::StatusOr<grpc::ByteBuffer> bytes = EncodeRecvTensorResponse({value});
  ASSERT_OK(bytes);
  EXPECT_FALSE(value.IsSoleOwner());
  bytes->Clear();
  EXPECT_TRUE(value.IsSoleOwner());
}

TEST(GrpcTensorCodingTest, ADeadTensorTravelsAsAnEmptyFloatOne) {
  ASSERT_OK_AND_ASSIGN(const grpc::ByteBuffer bytes, EncodeRecvTensorResponse({}));
  RecvTensorResponse parsed;
  ASSERT_OK(Parse(bytes, parsed));
  EXPECT_TRUE(parsed.is_dead());
  EXPECT_TRUE(AreEqual(DecodeTensor(parsed.tensor()).value(), Tensor::Vector<float>({})));
  EXPECT_FALSE(DecodeRecvTensorResponse(bytes).value().tensor.value.has_value());
}

TEST(GrpcTensorCodingTest, ReadsARequestForAcknowledgement) {
  for (const int64_t size : {int64_t{1}, kLarge}) {
    RecvTensorResponse response = ResponseWith(Counting({size}));
    response.set_require_ack(true);
    EXPECT_TRUE(Decode(response.SerializeAsString()).value().require_ack);
  }
}

TEST(GrpcTensorCodingTest, ReadsTypedFieldsAndContentThatComesFirst) {
  const Tensor value = Counting({kLarge});
  RecvTensorResponse head = ResponseWith(value);
  RecvTensorResponse content;
  content.mutable_tensor()->mutable_tensor_content()->swap(
      *head.mutable_tensor()->mutable_tensor_content());
  RecvTensorResponse typed = head;
  for (const int32_t each : value.span<int32_t>()) typed.mutable_tensor()->add_int_val(each);
  for (const std::string& bytes :
       {typed.SerializeAsString(), content.SerializeAsString() + head.SerializeAsString()}) {
    ASSERT_OK_AND_ASSIGN(const DecodedRecvTensor decoded, Decode(bytes));
    EXPECT_TRUE(AreEqual(decoded.tensor.value, value));
  }
}

TEST(GrpcTensorCodingTest, BoolsBecomeZeroOrOne) {
  RecvTensorResponse response = ResponseWith(Tensor::Zeros(DataType::kBool, {4 * kLarge}).value());
  response.mutable_tensor()->mutable_tensor_content()->back() = 7;
  ASSERT_OK_AND_ASSIGN(const DecodedRecvTensor decoded, Decode(response.SerializeAsString()));
  EXPECT_EQ(decoded.tensor.value.data()[4 * kLarge - 1], 1);
}

TEST(GrpcTensorCodingTest, RefusesContentThatDoesNotFitItsShape) {
  RecvTensorResponse response = ResponseWith(Counting({kLarge}));
  const std::string whole = response.SerializeAsString();
  EXPECT_ERROR(Decode(whole.substr(0, whole.size() - 1)), kInvalidArgument, "");
  for (const int64_t size : {kLarge - 1, kLarge + 1, int64_t{-1}, int64_t{1} << 60}) {
    response.mutable_tensor()->mutable_tensor_shape()->mutable_dim(0)->set_size(size);
    EXPECT_ERROR(Decode(response.SerializeAsString()), kInvalidArgument, "") << size;
  }
}

}  // namespace
}  // namespace tensord
