#include "tensord/runtime/collective/mailboxes.h"

#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tensord/platform/random.h"

namespace tensord {
namespace {

// No device's name starts so.
constexpr std::string_view kKeyPrefix = "collective;";

absl::Status Gone() { return Aborted("it has failed, or its task has restarted"); }

}  // namespace

std::optional<MailAddress> MailAddress::FromKey(std::string_view key) {
  if (!absl::ConsumePrefix(&key, kKeyPrefix)) return std::nullopt;
  const std::pair<std::string_view, std::string_view> parts =
      absl::StrSplit(key, absl::MaxSplits(';', 1));
  MailAddress address;
  if (!absl::SimpleAtoi(parts.first, &address.mailbox_id) ||
      !absl::SimpleAtoi(parts.second, &address.message)) {
    return std::nullopt;
  }
  return address;
}

std::string MailAddress::Key() const { return absl::StrCat(kKeyPrefix, mailbox_id, ";", message); }

MailboxId Mailboxes::Open() {
  const MailboxId mailbox_id = RandomId();
  MutexLock lock(mu_);
  open_.try_emplace(mailbox_id);
  return mailbox_id;
}

void Mailboxes::Close(MailboxId mailbox_id, const absl::Status& why) {
  decltype(open_)::node_type closed;
  {
    MutexLock lock(mu_);
    closed = open_.extract(mailbox_id);
  }
  if (!closed) return;
  for (auto& [message, taker] : closed.mapped().takers) taker.done(Aborted(why.message()));
  if (closed.mapped().when_empty) closed.mapped().when_empty(Aborted(why.message()));
}

void Mailboxes::Put(const MailAddress& address, Tensor value) {
  decltype(Mailbox::takers)::node_type taker;
  {
    MutexLock lock(mu_);
    const auto mailbox = open_.find(address.mailbox_id);
    if (mailbox == open_.end()) return;
    taker = mailbox->second.takers.extract(address.message);
    if (!taker) {
      mailbox->second.messages[address.message] = std::move(value);
      return;
    }
  }
  taker.mapped().done(std::move(value));
}

void Mailboxes::Take(const MailAddress& address, const Cancellation& cancellation,
                     DoneWith<Tensor> done) {
  std::shared_ptr<Cancellation::Subscription> on_cancel;
  absl::StatusOr<Tensor> result;
  Done emptied;
  {
    MutexLock lock(mu_);
    const auto found = open_.find(address.mailbox_id);
    if (found == open_.end()) {
      result = Gone();
    } else if (Mailbox& mailbox = found->second; mailbox.takers.count(address.message) > 0) {
      result = Aborted("its message ", address.message, " was asked for twice");
    } else if (auto message = mailbox.messages.extract(address.message)) {
      result = std::move(message.mapped());
      if (mailbox.messages.empty()) emptied = std::exchange(mailbox.when_empty, nullptr);
    } else {
      on_cancel = std::make_shared<Cancellation::Subscription>();
      mailbox.takers[address.message] = {std::exchange(done, nullptr), on_cancel};
    }
  }
  if (on_cancel) {
    *on_cancel = cancellation.OnCancel([weak = weak_from_this(), address](const absl::Status& why) {
      if (const auto mailboxes = weak.lock()) mailboxes->Withdraw(address, why);
    });
    return;
  }
  // The owner hears first: once the taker has its message it may end, which would alarm the owner.
  if (emptied) emptied(absl::OkStatus());
  done(std::move(result));
}

void Mailboxes::WhenEmpty(MailboxId mailbox_id, Done done) {
  absl::Status status;
  {
    MutexLock lock(mu_);
    const auto mailbox = open_.find(mailbox_id);
    if (mailbox == open_.end()) {
      status = Gone();
    } else if (!mailbox->second.messages.empty()) {
      mailbox->second.when_empty = std::move(done);
      return;
    }
  }
  done(status);
}

size_t Mailboxes::num_open() const {
  MutexLock lock(mu_);
  return open_.size();
}

void Mailboxes::Withdraw(const MailAddress& address, const absl::Status& why) {
  decltype(Mailbox::takers)::node_type taker;
  {
    MutexLock lock(mu_);
    const auto mailbox = open_.find(address.mailbox_id);
    if (mailbox != open_.end()) taker = mailbox->second.takers.extract(address.message);
  }
  if (taker) taker.mapped().done(why);
}

}  // namespace tensord
