#include "tensord/runtime/status/chrome_trace.h"

#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "tensord/platform/hash.h"
#include "tensord/platform/monotonic_clock.h"
#include "tensord/runtime/status/escaping.h"

namespace tensord {
namespace {

using Activity = Trace::Activity;

constexpr size_t kPieceBytes = 64 << 10;

// Readers keep times as doubles, which would round those from 1970 to a quarter of a microsecond.
int64_t MidnightBefore(int64_t monotonic_nanos) {
  constexpr int64_t kNanosPerDay = int64_t{86'400} * 1'000'000'000;
  const int64_t unix_nanos = absl::GetCurrentTimeNanos() - MonotonicNanos() + monotonic_nanos;
  return monotonic_nanos - unix_nanos % kNanosPerDay;
}

std::string Micros(int64_t nanos) {
  return absl::StrCat(nanos / 1000, ".", absl::Dec(nanos % 1000, absl::kZeroPad3));
}

std::string NameOfThread(uint32_t thread) {
  std::string name = "ended";
  std::ifstream(absl::StrCat("/proc/self/task/", thread, "/comm")) >> name;
  return EscapeLabel(name);
}

// Perfetto gives the waits of one name a row together.
struct Title {
  std::string_view category;
  std::string name;
};

Title TitleOfBusy(const BusyNode& node) {
  switch (node.state) {
    case BusyNode::State::kAwaitingTensor:
      return {"peer", "wait for tensors from " + node.source};
    case BusyNode::State::kAwaitingFeed:
      return {"feed", "wait for feeds"};
    case BusyNode::State::kBlockedOnResource:
      return {"blocked", absl::StrCat("wait in ", node.op, " on ", node.subject)};
    case BusyNode::State::kBlocked:
      return {"blocked", "wait in " + node.op};
    case BusyNode::State::kComputing:
      break;
  }
  return {"busy", "busy in " + node.op};
}

Title TitleOf(Activity activity, const BusyNode& subject) {
  switch (activity) {
    case Activity::kRun:
      return {"run", subject.name.empty() ? "run a partition" : "run " + subject.name};
    case Activity::kCompute:
      return {"op", subject.op};
    case Activity::kAwaitThread:
      return {"thread", "wait for a thread"};
    case Activity::kAwaitLock:
      return {"lock",
              "wait for the lock of " + (subject.subject.empty() ? subject.name : subject.subject)};
    case Activity::kAwaitPartition:
      return {"peer", "wait for the partition on " + subject.name};
    case Activity::kBusy:
      break;
  }
  return TitleOfBusy(subject);
}

}  // namespace

ChromeTraceWriter::ChromeTraceWriter(std::string_view task, Trace trace)
    : task_(EscapeLabel(task)),
      // Above every thread's number. The real one may be the same in each container.
      process_(Hash64(task) % (1 << 30) | (1 << 30)),
      trace_(std::move(trace)),
      is_escaped_(trace_.subjects.size()),
      midnight_nanos_(MidnightBefore(trace_.start_nanos)) {}

std::string ChromeTraceWriter::NextPiece() {
  std::string json;
  if (has_ended_) return json;
  if (next_span_ == 0) AppendHead(json);
  while (next_span_ < trace_.spans.size() && json.size() < kPieceBytes) {
    AppendSpan(next_span_++, json);
  }
  has_ended_ = next_span_ == trace_.spans.size();
  if (has_ended_) json += "\n]}\n";
  return json;
}

void ChromeTraceWriter::AppendHead(std::string& json) const {
  absl::StrAppend(&json, "{\"traceEvents\":[\n", R"({"ph":"M","name":"process_name","pid":)",
                  process_, R"(,"args":{"name":")", task_, "\"}}");
  const std::string_view name = trace_.is_full ? "recording, until it was full" : "recording";
  BeginEvent('X', name, trace_.start_nanos, process_, json);
  absl::StrAppend(&json, R"(,"cat":"recording","dur":)",
                  Micros(trace_.end_nanos - trace_.start_nanos), "}");
}

void ChromeTraceWriter::AppendSpan(size_t index, std::string& json) {
  const Trace::Span& span = trace_.spans[index];
  BusyNode& subject = trace_.subjects[span.subject];
  if (!is_escaped_[span.subject]) {
    is_escaped_[span.subject] = true;
    for (std::string* text : {&subject.name, &subject.op, &subject.subject, &subject.source}) {
      *text = EscapeLabel(*text);
    }
  }
  // As a string, since a double cannot hold it.
  std::string args = absl::StrCat(R"(,"args":{"step":")", span.step, "\"");
  if (subject.state == BusyNode::State::kAwaitingTensor ||
      subject.state == BusyNode::State::kAwaitingFeed) {
    absl::StrAppend(&args, R"(,"tensor":")", subject.subject, "\"");
  } else if (!subject.op.empty()) {
    absl::StrAppend(&args, R"(,"node":")", subject.name, "\"");
  }
  const Title title = TitleOf(span.activity, subject);
  const std::string category = absl::StrCat(R"(,"cat":")", title.category, "\"");
  if (span.activity != Activity::kCompute) {
    const std::string id = absl::StrCat(R"(,"id2":{"local":"0x)", absl::Hex(index + 1), "\"}");
    BeginEvent('b', title.name, span.start_nanos, process_, json);
    absl::StrAppend(&json, category, id, args, "}}");
    BeginEvent('e', title.name, span.end_nanos, process_, json);
    return absl::StrAppend(&json, category, id, "}");
  }
  if (named_threads_.insert(span.thread).second) {
    BeginEvent('M', "thread_name", trace_.start_nanos, span.thread, json);
    absl::StrAppend(&json, R"(,"args":{"name":")", NameOfThread(span.thread), "\"}}");
  }
  BeginEvent('X', title.name, span.start_nanos, span.thread, json);
  absl::StrAppend(&json, category, R"(,"dur":)", Micros(span.end_nanos - span.start_nanos), args,
                  "}}");
}

void ChromeTraceWriter::BeginEvent(char phase, std::string_view name, int64_t nanos,
                                   uint32_t thread, std::string& json) const {
  absl::StrAppend(&json, ",\n", R"({"ph":")", std::string_view(&phase, 1), R"(","name":")", name,
                  R"(","pid":)", process_, R"(,"tid":)", thread, R"(,"ts":)",
                  Micros(nanos - midnight_nanos_));
}

}  // namespace tensord
