#include "tensord/lib/kernels/python/python_caller.h"

#include <pthread.h>

#include <algorithm>
#include <limits>
#include <list>
#include <string_view>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "tensord/lib/framework/tensor_coding.h"
#include "tensord/platform/exception_status.h"

namespace tensord {
namespace {

constexpr size_t kMaxProtoBytes = std::numeric_limits<int>::max();

// Not UNAVAILABLE, which a client would retry for ever. Stock has this code for it too.
absl::Status PythonHasEnded() {
  return FailedPrecondition("The Python program that started this task has ended");
}

absl::Status TooLarge() {
  return ResourceExhausted("Strings that go to or from Python must have less than 2 GiB");
}

std::string ListTypes(const std::vector<DataType>& types) {
  return absl::StrJoin(types, ",", [](std::string* text, DataType type) {
    absl::StrAppend(text, static_cast<int>(type));
  });
}

bool GoesAsProto(DataType type) {
  return type == DataType::kString || type == DataType::kResource || type == DataType::kVariant;
}

// The parts point into the arguments, and into `kept`.
absl::StatusOr<std::vector<std::string_view>> EncodeRequest(const PythonCaller::Function& function,
                                                            const PythonCaller::Tensors& args,
                                                            std::list<std::string>& kept) {
  std::vector<DataType> arg_types;
  arg_types.reserve(args.size());
  for (const Tensor& arg : args) arg_types.push_back(arg.dtype());
  std::vector<std::string_view> parts = {function.op, function.token,
                                         kept.emplace_back(ListTypes(arg_types)),
                                         kept.emplace_back(ListTypes(function.result_types))};
  for (const Tensor& arg : args) {
    parts.emplace_back(kept.emplace_back(absl::StrJoin(arg.shape().dims(), ",")));
    if (!GoesAsProto(arg.dtype())) {
      parts.emplace_back(arg.data(), arg.num_bytes());
      continue;
    }
    tensorflow::TensorProto proto;
    RETURN_IF_ERROR(EncodeTensor(arg, proto));
    if (!proto.SerializeToString(&kept.emplace_back())) return TooLarge();
    parts.emplace_back(kept.back());
  }
  return parts;
}

absl::StatusOr<Tensor> DecodeResult(DataType type, std::string_view dims, std::string_view bytes) {
  if (GoesAsProto(type)) {
    if (bytes.size() > kMaxProtoBytes) return TooLarge();
    tensorflow::TensorProto proto;
    if (!proto.ParseFromString(bytes)) return Internal("Python's result is no TensorProto");
    return DecodeTensor(proto);
  }
  std::vector<int64_t> sizes;
  for (const std::string_view dim : absl::StrSplit(dims, ',', absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(dim, &sizes.emplace_back())) return Internal("Python gave a bad shape");
  }
  ASSIGN_OR_RETURN(Tensor result, Tensor::Allocate(type, Shape(absl::MakeConstSpan(sizes))));
  if (result.num_bytes() != bytes.size()) return Internal("Python's result does not fit its shape");
  std::copy(bytes.begin(), bytes.end(), result.mutable_data());
  NormalizeBools(result);
  return result;
}

absl::StatusOr<PythonCaller::Tensors> DecodeReply(const MessageSocket::Message& reply,
                                                  const std::vector<DataType>& types) {
  ASSIGN_OR_RETURN(const std::vector<std::string_view> parts, reply.Parts());
  int code = 0;
  if (parts.empty() || !absl::SimpleAtoi(parts[0], &code)) {
    return Internal("Python's reply has no status code");
  }
  if (code != 0) return absl::Status(static_cast<absl::StatusCode>(code), parts.back());
  if (parts.size() != 1 + 2 * types.size()) return Internal("Python's reply has other results");
  PythonCaller::Tensors results(types.size());
  for (size_t i = 0; i < types.size(); ++i) {
    ASSIGN_OR_RETURN(results[i], DecodeResult(types[i], parts[1 + 2 * i], parts[2 + 2 * i]));
  }
  return results;
}

}  // namespace

std::optional<PythonCaller::Waiter> PythonCaller::Calls::Take(uint64_t id) {
  decltype(unsent)::node_type request;  // Its tensors are freed outside the lock.
  MutexLock lock(mu);
  request = unsent.extract(id);
  auto waiter = waiters.extract(id);
  if (waiter.empty()) return std::nullopt;
  return std::move(waiter.mapped());
}

void PythonCaller::Calls::Fail(uint64_t id, const absl::Status& why) {
  if (std::optional<Waiter> waiter = Take(id)) waiter->done(why);
}

PythonCaller::PythonCaller(int descriptor)
    : socket_(descriptor),
      sender_([this] { SendRequests(); }),
      receiver_([this] { ReceiveReplies(); }) {}

PythonCaller::~PythonCaller() {
  socket_.Break();
  receiver_.join();
  sender_.join();
}

void PythonCaller::Call(Function function, Tensors args, const Cancellation& cancellation,
                        ThreadPool& pool, DoneWith<Tensors> done) const {
  Calls& calls = *calls_;
  uint64_t id = 0;
  {
    MutexLock lock(calls.mu);
    id = ++calls.last_id;
  }
  // Before the call is listed, since it may then end at once, and `cancellation` with it.
  Cancellation::Subscription subscription = cancellation.OnCancel(
      [shared = calls_, id](const absl::Status& why) { shared->Fail(id, why); });
  absl::Status refusal;
  {
    MutexLock lock(calls.mu);
    refusal = calls.is_closed ? PythonHasEnded() : cancellation.status();
    if (refusal.ok()) {
      calls.waiters[id] = {&pool, function.result_types, std::exchange(done, nullptr),
                           std::move(subscription)};
      calls.unsent[id] = {std::move(function), std::move(args)};
    }
  }
  if (!refusal.ok()) return done(refusal);
  calls.changed.NotifyOne();
}

void PythonCaller::SendRequests() const {
  pthread_setname_np(pthread_self(), "tensord-python");
  Calls& calls = *calls_;
  while (true) {
    decltype(calls.unsent)::node_type request;
    {
      MutexLock lock(calls.mu);
      while (!calls.is_closed && calls.unsent.empty()) calls.changed.Wait(calls.mu);
      if (calls.is_closed) return;
      request = calls.unsent.extract(calls.unsent.begin());
    }
    const absl::Status sent = Send(request.key(), request.mapped());
    if (!sent.ok()) LogExceptions([&] { calls.Fail(request.key(), sent); });
  }
}

absl::Status PythonCaller::Send(uint64_t id, const Request& request) const {
  std::list<std::string> kept;
  ASSIGN_OR_RETURN(const std::vector<std::string_view> parts, CatchExceptions([&] {
                     return EncodeRequest(request.function, request.args, kept);
                   }));
  // After part of a message the stream is of no use. The receiver then fails every call.
  if (!CatchExceptions([&] { return socket_.Send(id, parts); }).ok()) socket_.Break();
  return absl::OkStatus();
}

void PythonCaller::ReceiveReplies() const {
  pthread_setname_np(pthread_self(), "tensord-python");
  Calls& calls = *calls_;
  while (true) {
    absl::StatusOr<MessageSocket::Message> reply =
        CatchExceptions([&] { return socket_.Receive(); });
    if (!reply.ok()) break;
    std::optional<Waiter> waiter = calls.Take(reply->id);
    if (!waiter) continue;
    // The step goes on in `done`, and other replies should not wait for it.
    LogExceptions([&] {
      waiter->pool->Schedule([done = std::move(waiter->done),
                              types = std::move(waiter->result_types),
                              reply = *std::move(reply)]() mutable {
        done(CatchExceptions([&] { return DecodeReply(reply, types); }));
      });
    });
  }
  socket_.Break();
  std::map<uint64_t, Waiter> waiters;
  {
    MutexLock lock(calls.mu);
    calls.is_closed = true;
    calls.unsent.clear();
    waiters.swap(calls.waiters);
  }
  calls.changed.NotifyOne();
  for (auto& each : waiters) LogExceptions([&] { each.second.done(PythonHasEnded()); });
}

}  // namespace tensord
