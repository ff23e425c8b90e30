#ifndef TENSORD_RUNTIME_STATUS_TABLE_SUMMARY_H_
#define TENSORD_RUNTIME_STATUS_TABLE_SUMMARY_H_

#include <cstdint>
#include <string>

namespace tensord {

// This task's shards of one table of tensord.embedding.
struct TableSummary {
  std::string name;
  int64_t rows = 0;
  int64_t waiting_keys = 0;
  int64_t bytes = 0;
  int64_t admissions = 0;
  int64_t evictions = 0;
};

}  // namespace tensord

#endif  // TENSORD_RUNTIME_STATUS_TABLE_SUMMARY_H_
