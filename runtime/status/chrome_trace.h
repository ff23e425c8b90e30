#ifndef TENSORD_RUNTIME_STATUS_CHROME_TRACE_H_
#define TENSORD_RUNTIME_STATUS_CHROME_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "tensord/lib/executor/trace.h"

namespace tensord {

// Writes a trace in Chrome's JSON format, a small piece at a time. Times count from midnight UTC,
// and each task is a process, so the events of several tasks can go into one file.
class ChromeTraceWriter {
 public:
  ChromeTraceWriter(std::string_view task, Trace trace);

  // Empty at the end.
  std::string NextPiece();

 private:
  void AppendHead(std::string& json) const;
  void AppendSpan(size_t index, std::string& json);
  // Up to its last field, so without the closing brace.
  void BeginEvent(char phase, std::string_view name, int64_t nanos, uint32_t thread,
                  std::string& json) const;

  const std::string task_;
  const uint32_t process_;
  Trace trace_;  // The names of its subjects are escaped once they are used.
  std::vector<bool> is_escaped_;
  const int64_t midnight_nanos_;
  absl::flat_hash_set<uint32_t> named_threads_;
  size_t next_span_ = 0;
  bool has_ended_ = false;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_CHROME_TRACE_H_
