#include "tensord/runtime/core/message_wrappers.h"

#include <string>
#include <type_traits>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

using tensorflow::RunGraphRequest;
using tensorflow::RunGraphResponse;
using tensorflow::RunStepRequest;
using tensorflow::RunStepResponse;

template <typename Request>
void SetFlags(Request& request) {
  request.set_store_errors_in_response_body(true);
  if constexpr (std::is_same_v<Request, RunGraphRequest>) {
    request.set_create_worker_session_called(true);
  }
}
void SetFlags(RunStepResponse& response) { response.set_status_error_message("step"); }
void SetFlags(RunGraphResponse& response) { response.set_status_error_message("graph"); }

template <typename Proto>
void ExpectSample(const InMemoryMessage<Proto>& message) {
  ASSERT_EQ(message.num_tensors(), 2);
  EXPECT_EQ(message.tensor_name(0), "numbers");
  EXPECT_EQ(message.tensor(0)->template span<float>()[1], 2);
  EXPECT_EQ(message.tensor(1)->template scalar<std::string>(), "text");

  InMemoryMessage<Proto> without_tensors = message;
  without_tensors.ClearTensors();
  EXPECT_EQ(without_tensors.num_tensors(), 0);
  Proto flags;
  SetFlags(flags);
  EXPECT_EQ(without_tensors.fields().SerializeAsString(), flags.SerializeAsString());
}

template <typename Proto>
class MessageWrappers : public testing::Test {};
using Messages = testing::Types<RunStepRequest, RunStepResponse, RunGraphRequest, RunGraphResponse>;
TYPED_TEST_SUITE(MessageWrappers, Messages);

TYPED_TEST(MessageWrappers, EveryConversionCarriesTheFieldsAndTensors) {
  InMemoryMessage<TypeParam> source;
  EXPECT_EQ(source.fields().ByteSizeLong(), 0);  // Both flags are off by default.
  SetFlags(source.mutable_fields());
  ASSERT_OK(source.AddTensor("numbers", Tensor::Vector<float>({1, 2})));
  InMemoryMessage<TypeParam> half_parsed;
  ASSERT_OK_AND_ASSIGN(half_parsed.mutable_fields(), source.ToProto());

  for (InMemoryMessage<TypeParam>* message : {&source, &half_parsed}) {
    ASSERT_OK(message->AddTensor("word", Tensor::Scalar<std::string>("text")));
    ExpectSample(*message);
    InMemoryMessage<TypeParam> copy;
    ASSERT_OK_AND_ASSIGN(copy.mutable_fields(), message->ToProto());
    ExpectSample(copy);
    ASSERT_OK(copy.AddTensor("replaced", Tensor::Scalar(0)));
    ASSERT_OK(copy.FromProto(message->ToProto().value()));
    ExpectSample(copy);
  }
}

TYPED_TEST(MessageWrappers, AnAddedTensorIsNotCopiedAndMustHaveAValue) {
  const Tensor value = Tensor::Vector<float>({1, 2});
  InMemoryMessage<TypeParam> message;
  ASSERT_OK(message.AddTensor("x", value));
  EXPECT_EQ(message.tensor(0)->data(), value.data());
  EXPECT_ERROR(message.AddTensor("y", Tensor()), kInvalidArgument, "y has no value");
}

template <typename Request, typename Response>
void ExpectErrorsAreRoutedOnRequest() {
  const absl::Status failure = OutOfRange(std::string(1 << 20, 'x'));
  InMemoryMessage<Response> response;
  InMemoryMessage<Request> request;
  ASSERT_OK(response.AddTensor("half done", Tensor::Scalar(1)));
  EXPECT_EQ(RouteError(failure, request, response), failure);
  EXPECT_OK(BodyStatus(response.fields()));
  SetFlags(request.mutable_fields());
  EXPECT_OK(RouteError(failure, request, response));
  EXPECT_EQ(BodyStatus(response.ToProto().value()), failure);
  EXPECT_EQ(response.num_tensors(), 0);
}

TEST(RouteError, PutsTheErrorInTheBodyOnlyOnRequest) {
  ExpectErrorsAreRoutedOnRequest<RunStepRequest, RunStepResponse>();
  ExpectErrorsAreRoutedOnRequest<RunGraphRequest, RunGraphResponse>();
}

TEST(RouteError, ADerivedErrorOfAnyBytesSurvivesTheWire) {
  InMemoryMessage<RunGraphRequest> request;
  SetFlags(request.mutable_fields());
  InMemoryMessage<RunGraphResponse> response;
  ASSERT_OK(RouteError(AsDerived(Aborted("caf\xC3\xA9\n\xFF")), request, response));
  RunGraphResponse received;
  ASSERT_TRUE(received.ParseFromString(response.fields().SerializeAsString()));
  EXPECT_EQ(BodyStatus(received), AsDerived(Aborted("caf\xC3\xA9\n?")));
}

TEST(InMemoryMessage, NamesATensorThatItCannotRead) {
  RunStepRequestWrapper request;
  request.mutable_fields().add_feed()->set_name("x:0");
  EXPECT_ERROR(request.tensor(0), kInvalidArgument, "the tensor x:0");
  EXPECT_ERROR(request.FromProto(request.fields()), kInvalidArgument, "the tensor x:0");
}

}  // namespace
}  // namespace tensord
