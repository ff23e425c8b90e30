// What the libraries and the system take with nothing on top, which no step can beat.

#include <cstdint>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "benchmark/benchmark.h"
#include "google/protobuf/empty.pb.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/nn/large_gemm.h"
#include "tensord/platform/socket.h"
#include "tensord/platform/socket_testing.h"
#include "tensord/runtime/rpc/client_channel.h"
#include "tensord/runtime/rpc/testing/grpc_service_testing.h"
#include "tensord/runtime/rpc/testing/port_testing.h"

namespace tensord {
namespace {

void GrpcRoundTrip(benchmark::State& state) {
  static constexpr char kMethod[] = "/tensord.Benchmark/Echo";
  const std::string address = ReserveLoopbackAddress().value();
  const ScopedService server(address, [](GrpcService& service) {
    service.AddRaw(kMethod,
                   [](const auto& /*options*/, const auto& bytes, auto done) { done(bytes); });
  });
  const ClientChannel channel(address);
  for ([[maybe_unused]] const auto turn : state) {
    const absl::Status status = channel.CallRaw(kMethod, {}, google::protobuf::Empty()).status();
    if (!status.ok()) state.SkipWithError(status.ToString());
  }
}
BENCHMARK(GrpcRoundTrip)->UseRealTime()->Unit(benchmark::kMillisecond);

// The 64 MiB of bulk_transfer, between two threads.
void SocketCopy(benchmark::State& state) {
  const Socket port = Socket::Listen("127.0.0.1:0").value();
  const Socket sender = ConnectTo(absl::StrCat("127.0.0.1:", port.port())).value();
  AwaitReceivable(port);
  const Socket receiver = port.Accept().value();
  // A tensor's memory is aligned and in huge pages, which the copy needs to be at its fastest.
  Tensor source = Tensor::Zeros(DataType::kUint8, {64 << 20}).value();
  Tensor target = Tensor::Zeros(DataType::kUint8, source.shape()).value();
  const absl::Span<char> from = source.mutable_span<char>();
  const absl::Span<char> to = target.mutable_span<char>();
  for ([[maybe_unused]] const auto turn : state) {
    std::thread sending([&] {
      for (size_t sent = 0; sent < from.size() && AwaitSendable(sender);) {
        sent += sender.Send({{&from[sent], from.size() - sent}}).value();
      }
    });
    for (size_t got = 0; got < to.size() && AwaitReceivable(receiver);) {
      got += receiver.Receive({{&to[got], to.size() - got}}).value();
    }
    sending.join();
  }
}
BENCHMARK(SocketCopy)->UseRealTime()->Unit(benchmark::kMillisecond);

// The products of one training step of a perceptron, on all cores.
void OneDnnProducts(benchmark::State& state, int64_t batch, const std::vector<int64_t>& widths,
                    bool trains_input) {
  std::vector<GemmShape> products;
  for (size_t layer = 1; layer < widths.size(); ++layer) {
    const int64_t in = widths[layer - 1];
    const int64_t out = widths[layer];
    products.push_back({batch, out, in, false, false});
    products.push_back({in, out, batch, true, false});
    if (layer > 1 || trains_input) products.push_back({batch, in, out, false, true});
  }
  ThreadPool pool(AvailableCpus());
  const std::vector<float> a(size_t{1} << 20, 0.5F);
  const std::vector<float> b(a.size(), 0.5F);
  std::vector<float> c(a.size());
  for ([[maybe_unused]] const auto turn : state) {
    for (const GemmShape& shape : products) {
      const absl::Status status =
          LargeGemm({&pool, pool.num_threads()}, shape, a.data(), b.data(), c.data());
      if (!status.ok()) state.SkipWithError(status.ToString());
    }
  }
}
BENCHMARK_CAPTURE(OneDnnProducts, dense_training, 128, {784, 1024, 1024, 10}, false)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);
BENCHMARK_CAPTURE(OneDnnProducts, sparse_training, 512, {416, 256, 64, 2}, true)
    ->UseRealTime()
    ->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace tensord
