#ifndef TENSORD_RUNTIME_TESTING_FAKE_EAGER_PEER_H_
#define TENSORD_RUNTIME_TESTING_FAKE_EAGER_PEER_H_

#include <vector>

#include "tensord/runtime/core/eager_peer.h"

namespace tensord {

// Gives the op id of each handle as its value.
class FakeEagerPeer final : public EagerPeer {
 public:
  void FetchHandles(const CallOptions& /*options*/, uint64_t /*context_id*/, Handles handles,
                    DoneWith<std::vector<Tensor>> done) override {
    std::vector<Tensor> values;
    for (const auto& handle : handles) values.push_back(Tensor::Scalar(handle.op_id()));
    done(std::move(values));
  }
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_TESTING_FAKE_EAGER_PEER_H_
