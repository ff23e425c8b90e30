// The input is some messages on a link that expects some tensors and replies. It comes twice, in
// fragments, so that it can continue or repeat itself.
#include <memory>
#include <utility>

#include "absl/log/check.h"
#include "tensord/runtime/link/link.h"
#include "tensord/runtime/link/tensor_packing.h"
#include "tensord/runtime/testing/fake_eager_peer.h"
#include "tensord/runtime/testing/fake_worker.h"
#include "tensord/runtime/testing/network_testing.h"
#include "tensord/tests/fuzz/fuzz_target.h"

namespace tensord {
namespace {

constexpr char kTask[] = "/job:ps/replica:0/task:0";
constexpr StepId kStep = 5;

struct Verdict final : Link::Observer {
  void OnOpened(const std::shared_ptr<Link>& /*link*/) override {}
  void OnLost(const Link& /*link*/, const absl::Status& reason,
              absl::AnyInvocable<void(bool)> done) override {
    why = reason;
    done(false);
  }

  absl::Status why;
};

std::string BytesOf(Outbox& outbox) {
  SendQueue queue;
  while (!outbox.empty()) outbox.Take().WriteTo(queue);
  MemoryStream stream("");
  CHECK_OK(queue.SendSome(stream));
  return stream.output();
}

std::string Opening() {
  Outbox outbox;
  link::Hello& hello = *outbox.AddItem().mutable_hello();
  hello.add_incarnations(2);
  hello.set_expected_incarnation(1);
  return absl::StrCat(kLinkGreeting, BytesOf(outbox));
}

}  // namespace

absl::Status ParseFuzzInput(std::string_view input) {
  static TestNetwork network;
  static ThreadPool pool(1);
  FakeWorker worker(kTask);
  FakeEagerPeer eager;
  RendezvousMgr steps;
  const LinkEnv env{{kTask, {1}}, network, pool, worker, eager, steps};
  Verdict verdict;
  auto owned = std::make_unique<MemoryStream>(absl::StrCat(Opening(), input), 1 + input.size() / 3);
  const MemoryStream& stream = *owned;
  const auto link = Link::Create(env, verdict, nullptr, std::move(owned), nullptr);
  CHECK_OK(steps.Begin(kStep, &worker)->Send({1, {}}, Tensor::Scalar<std::string>("made")));
  int waiting = 0;
  const auto wait = [&waiting] {
    ++waiting;
    return [&waiting](const auto& /*outcome*/) { --waiting; };
  };
  for (EdgeId edge = 0; edge < 4; ++edge) link->Recv(kStep, {edge, {}}, nullptr, wait());
  const InMemoryMessage<tensorflow::RunGraphRequest> request;
  InMemoryMessage<tensorflow::RunGraphResponse> response;
  link->RunGraph({}, request, response, wait());
  link->client().RecvTensor({}, {}, wait());

  while (stream.has_input() && verdict.why.ok()) link->OnReady({/*is_readable=*/true});
  const absl::Status status = verdict.why;

  // A closed link leaves nothing behind.
  link->Close(Unavailable("The input is over"));
  steps.Cleanup(kStep);
  CHECK(waiting == 0 && steps.num_steps() == 0);
  return status;
}

std::vector<std::string> FuzzSeeds() {
  const Tensor floats = Tensor::Vector<float>({1, 2});
  const Tensor strings = Tensor::Vector<std::string>({"a", "bc"});
  const Tensor resource = Tensor::Allocate(DataType::kResource, {}).value();
  Outbox tensors;
  tensors.AddTensor({}, 0, floats);
  tensors.AddTensor({}, 1, Tensor());
  tensors.AddTensor({}, 2, PackTensor(strings).value(), &strings);
  tensors.AddFailure(3, AsDerived(Aborted("gone")));

  Outbox calls;
  link::Call& call = *calls.AddItem().mutable_call();
  call.mutable_run_graph()->set_step_id(kStep);
  call.mutable_run_graph()->add_tensord_offered_edges(9);
  call.mutable_run_graph()->add_recv_key("fetch");
  call.mutable_attachments()->add_names("feed");
  calls.AddTensor({}, AttachedTransfer(0), PackTensor(resource).value(), &resource);
  calls.AddTensor({}, OfferedTransfer(kStep, 9), Tensor::Scalar(true));
  calls.AddItem().mutable_call()->mutable_recv_tensor()->set_step_id(kStep);
  calls.AddItem().mutable_call()->mutable_fetch_handles()->add_handles()->set_op_id(3);
  calls.AddItem().mutable_call()->set_clean_up_step(kStep + 2);
  calls.AddItem().set_cancel_call(0);

  Outbox replies;
  replies.AddItem().mutable_reply()->mutable_attachments()->add_names("fetch");
  replies.AddTensor({}, AttachedTransfer(0), floats);
  link::Reply& refusal = *replies.AddItem().mutable_reply();
  refusal.set_id(1);
  *refusal.mutable_error() = ToLinkError(NotFound("no"));

  Outbox wants;
  wants.AddPing(/*wants_answer=*/true);
  wants.AddWant(kStep, {1, {}}, 0);
  wants.AddWant(kStep + 1, {2, {3, 4}}, 1);
  wants.AddItem().set_unwant_step(kStep + 1);
  wants.AddItem().set_clean_up_step(kStep);
  return {BytesOf(tensors), BytesOf(calls), BytesOf(replies), BytesOf(wants)};
}

}  // namespace tensord
