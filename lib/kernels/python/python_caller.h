#ifndef TENSORD_LIB_KERNELS_PYTHON_PYTHON_CALLER_H_
#define TENSORD_LIB_KERNELS_PYTHON_PYTHON_CALLER_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/lib/kernels/python/message_socket.h"
#include "tensord/platform/mutex.h"
#include "tensord/platform/thread_pool.h"

namespace tensord {

// Calls the Python functions of the program that started this task. Any number of calls may be
// under way, and none holds a thread. Thread-safe.
//
// The other end is packaging/python/tensord/_callbacks.py. A request's parts are the op, the token,
// the types of the arguments, those of the results, and the arguments. A reply has its request's
// id. Its parts are a status code, and then a message or the results. A tensor is two parts: its
// dimensions, and its bytes, which for strings, resources and variants are a TensorProto. Numbers
// are in decimal, with commas between them.
class PythonCaller {
 public:
  using Tensors = std::vector<Tensor>;

  struct Function {
    std::string op;  // "PyFunc" or "EagerPyFunc".
    std::string token;
    std::vector<DataType> result_types;
  };

  // Takes over one end of a socket pair.
  explicit PythonCaller(int descriptor);
  // Fails the calls that are under way.
  ~PythonCaller();

  // Nothing can interrupt Python, so a function that has begun runs on when its call is cancelled,
  // and its results are dropped. `pool` must last until `done` is called.
  void Call(Function function, Tensors args, const Cancellation& cancellation, ThreadPool& pool,
            DoneWith<Tensors> done) const;

 private:
  struct Request {
    Function function;
    Tensors args;
  };
  struct Waiter {
    ThreadPool* pool = nullptr;
    std::vector<DataType> result_types;
    DoneWith<Tensors> done;
    Cancellation::Subscription subscription;
  };
  // Shared with the callbacks of cancellations.
  struct Calls {
    // Empty if the call has ended.
    std::optional<Waiter> Take(uint64_t id) ABSL_LOCKS_EXCLUDED(mu);
    void Fail(uint64_t id, const absl::Status& why) ABSL_LOCKS_EXCLUDED(mu);

    Mutex mu;
    CondVar changed;
    uint64_t last_id ABSL_GUARDED_BY(mu) = 0;
    bool is_closed ABSL_GUARDED_BY(mu) = false;
    std::map<uint64_t, Request> unsent ABSL_GUARDED_BY(mu);
    std::map<uint64_t, Waiter> waiters ABSL_GUARDED_BY(mu);
  };

  void SendRequests() const;
  absl::Status Send(uint64_t id, const Request& request) const;
  void ReceiveReplies() const;

  const MessageSocket socket_;
  const std::shared_ptr<Calls> calls_ = std::make_shared<Calls>();
  std::thread sender_;
  std::thread receiver_;
};

}  // namespace tensord

#endif  // TENSORD_LIB_KERNELS_PYTHON_PYTHON_CALLER_H_
