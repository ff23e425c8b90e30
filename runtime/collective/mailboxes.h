#ifndef TENSORD_RUNTIME_COLLECTIVE_MAILBOXES_H_
#define TENSORD_RUNTIME_COLLECTIVE_MAILBOXES_H_

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "tensord/lib/framework/cancellation.h"
#include "tensord/lib/framework/tensor.h"
#include "tensord/platform/mutex.h"

namespace tensord {

// Random and never zero, so a restarted task knows none of its earlier life's.
using MailboxId = uint64_t;

// Names one message of one member. Peers put its key in a RecvTensor request.
struct MailAddress {
  // No value for any other rendezvous key.
  static std::optional<MailAddress> FromKey(std::string_view key);
  std::string Key() const;

  MailboxId mailbox_id = 0;
  int64_t message = 0;
};

// Where this task's members of running collectives leave tensors for their peers to take.
//
// A member opens its mailbox before anyone learns the id, and closes it when it ends. So an
// unknown id always means that the member is gone: nothing arrives early, and nothing has to be
// remembered afterwards. Owned by a shared_ptr. Thread-safe.
class Mailboxes : public std::enable_shared_from_this<Mailboxes> {
 public:
  MailboxId Open();
  // Fails the mailbox's waits with ABORTED, which quotes `why`. May be called again.
  void Close(MailboxId mailbox_id, const absl::Status& why);

  void Put(const MailAddress& address, Tensor value);
  // Waits for the message and removes it, unless the mailbox is closed or the wait cancelled.
  void Take(const MailAddress& address, const Cancellation& cancellation, DoneWith<Tensor> done);
  // Waits until all that was put has been taken, or the mailbox is closed. Call it at most once.
  void WhenEmpty(MailboxId mailbox_id, Done done);

  size_t num_open() const;

 private:
  struct Taker {
    DoneWith<Tensor> done;
    std::shared_ptr<Cancellation::Subscription> on_cancel;
  };
  struct Mailbox {
    absl::flat_hash_map<int64_t, Tensor> messages;
    std::map<int64_t, Taker> takers;
    Done when_empty;
  };

  void Withdraw(const MailAddress& address, const absl::Status& why);

  mutable Mutex mu_;
  absl::flat_hash_map<MailboxId, Mailbox> open_ ABSL_GUARDED_BY(mu_);
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_COLLECTIVE_MAILBOXES_H_
