#include "tensord/runtime/testing/fake_worker.h"

#include "tensord/platform/random.h"

namespace tensord {

FakeWorker::FakeWorker(const std::string& task) {
  tensorflow::GetStatusResponse status;
  tensorflow::DeviceAttributes& device = *status.add_device_attributes();
  device.set_name(task + "/device:CPU:0");
  device.set_device_type("CPU");
  device.set_incarnation(kIncarnation);
  on.GetStatus.Gives(status);

  on.RegisterGraph.Does([](const auto& /*options*/, const auto& /*request*/, auto done) {
    tensorflow::RegisterGraphResponse response;
    response.set_graph_handle(absl::StrCat(RandomId()));
    done(response);
  });
  on.RunGraph.Does([](const auto& /*options*/, const auto& request, auto done) {
    tensorflow::RunGraphResponse response;
    for (const std::string& key : request.recv_key()) {
      tensorflow::NamedTensorProto& fetch = *response.add_recv();
      fetch.set_name(key);
      fetch.mutable_tensor()->set_dtype(tensorflow::DT_FLOAT);
      fetch.mutable_tensor()->add_float_val(42);
    }
    done(response);
  });
}

void FakeWorker::RunGraph(const CallOptions& options, const RunGraphRequestWrapper& request,
                          RunGraphResponseWrapper& response, Done done) {
  on.RunGraph.Call(options, request.ToProto().value(),
                   [&response, done = std::move(done)](auto answer) mutable {
                     done(answer.ok() ? response.FromProto(*std::move(answer)) : answer.status());
                   });
}

void FakeWorker::RecvTensor(const CallOptions& options, tensorflow::RecvTensorRequest request,
                            DoneWith<ReceivedTensor> done) {
  on.RecvTensor.Call(options, request, std::move(done));
}

}  // namespace tensord
