// The input is a message on a link that expects some tensors. It comes twice, so that it can
// continue or repeat itself.
#include <memory>
#include <utility>

#include "absl/log/check.h"
#include "tensord/runtime/link/link.h"
#include "tensord/runtime/testing/fake_worker.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

constexpr char kTask[] = "/job:ps/replica:0/task:0";
constexpr StepId kStep = 5;

std::string Joined(const std::vector<PacketPart>& message) {
  std::string bytes;
  for (const PacketPart& part : message) bytes += part.bytes();
  return bytes;
}

struct DiscardingStream final : LinkStream {
  bool Write(std::vector<PacketPart> message) override { return !Joined(message).empty(); }
  void Release() override { ++releases; }

  int releases = 0;
};

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  FakeWorker worker(kTask);
  RendezvousMgr steps;
  LinkHub hub({kTask, {1}}, worker, steps);
  DiscardingStream stream;
  const auto link = std::make_shared<Link>(hub, stream);
  link->Greet({"peer", {2}});
  CHECK_OK(steps.Begin(kStep, &worker)->Send({1, {}}, Tensor::Scalar<std::string>("made")));
  int waiting = 0;
  const auto wait = [&waiting] {
    ++waiting;
    return [&waiting](const auto& /*outcome*/) { --waiting; };
  };
  for (EdgeId edge = 0; edge < 4; ++edge) link->Recv(kStep, {edge, {}}, nullptr, wait());
  link->RunGraph(Cancellation(), {}, wait());

  absl::Status status;
  const std::string_view fragments[] = {input.substr(0, input.size() / 2),
                                        input.substr(input.size() / 2)};
  for (int i = 0; i < 2 && status.ok(); ++i) {
    FragmentReader reader(fragments);
    status = link->OnMessage(reader);
  }

  // A closed link leaves nothing behind.
  link->Close();
  steps.Cleanup(kStep);
  CHECK(waiting == 0 && stream.releases == 1 && steps.num_steps() == 0);
  return status;
}

std::vector<std::string> FuzzSeeds() {
  Outbox tensors;
  tensors.AddTensor(kStep, 0, Tensor::Vector<float>({1, 2}), /*is_proto=*/false);
  tensors.AddTensor(kStep, 1, Tensor(), /*is_proto=*/false);
  // A TensorProto that says only "dtype: DT_STRING".
  tensors.AddTensor(kStep, 2, Tensor::Vector<uint8_t>({8, 7}), /*is_proto=*/true);
  tensors.AddFailure(3, Aborted("gone"));

  Outbox calls;
  tensorflow::RunGraphRequest& request = *calls.AddItem().mutable_call()->mutable_request();
  request.set_step_id(kStep);
  request.add_tensord_offered_edges(9);
  calls.AddTensor(kStep, OfferTicket(kStep, 9), Tensor::Scalar(true), /*is_proto=*/false);
  calls.AddItem().mutable_reply()->mutable_response()->set_status_error_message("no");
  calls.AddItem().set_cancel_call(0);

  Outbox wants;
  wants.AddWant(kStep, {1, {}}, 0);
  wants.AddWant(kStep + 1, {2, {3, 4}}, 1);
  wants.AddItem().set_unwant_step(kStep + 1);
  wants.AddItem().set_clean_up_step(kStep);
  return {Joined(tensors.Take().Serialize()), Joined(calls.Take().Serialize()),
          Joined(wants.Take().Serialize())};
}

}  // namespace tensord
