#include "tensord/lib/kernels/state/rows.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "tensord/lib/kernels/array/index_range.h"
#include "tensord/platform/memory_limit.h"

namespace tensord {
namespace {

// Columns are split at multiples of this, which keeps vectors whole and cache lines private.
constexpr int64_t kColumnBlock = 256;
constexpr int64_t kWideRow = 16 * kColumnBlock;
// To sort such rows into shards takes as long as to update them. So each of a few shards reads the
// whole list, unless the update is as quick as that.
constexpr int64_t kNarrowRow = 2;
constexpr double kNanosToReadRow = 1;
constexpr size_t kMinNarrowRowsPerShard = 16 << 10;
constexpr size_t kMaxNarrowShards = 8;
// A scattered row misses the cache.
constexpr double kNanosPerRow = 15;
// Sorting rows into shards takes a serial pass, so it pays later than a plain split does.
constexpr double kMinNanosPerRowShard = 100'000;

size_t ShardOf(int64_t key, size_t count) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  return (((key * kGoldenRatio) >> 32) * count) >> 32;
}

void ShardByColumn(ThreadPool& pool, const Rows& rows, double nanos_per_element,
                   absl::FunctionRef<void(const Rows&)> update) {
  const int64_t blocks = (rows.end - rows.begin + kColumnBlock - 1) / kColumnBlock;
  const double nanos_per_block =
      nanos_per_element * kColumnBlock * static_cast<double>(rows.list.size());
  pool.ParallelFor(blocks, nanos_per_block, [&](int64_t first, int64_t last) {
    update({rows.list, rows.begin + first * kColumnBlock,
            std::min(rows.end, rows.begin + last * kColumnBlock)});
  });
}

void ShardByTarget(ThreadPool& pool, const Rows& rows, int count,
                   absl::FunctionRef<void(const Rows&)> update) {
  std::vector<std::vector<RowOffsets>> shards(count);
  for (std::vector<RowOffsets>& shard : shards) shard.reserve(2 * rows.list.size() / count);
  for (const RowOffsets& row : rows.list) shards[ShardOf(row.target, count)].push_back(row);
  pool.RunShards(count, [&](int i) { update({shards[i], rows.begin, rows.end}); });
}

void ShardNarrowRows(ThreadPool& pool, const Rows& rows,
                     absl::FunctionRef<void(const Rows&)> update) {
  const size_t count = std::min({rows.list.size() / kMinNarrowRowsPerShard, kMaxNarrowShards,
                                 static_cast<size_t>(pool.num_threads())});
  if (count <= 1) return update(rows);
  pool.RunShards(static_cast<int>(count), [&rows, count, update](int shard) {
    constexpr int kBitsOfNeighbours = 10;  // They stay together, since they share cache lines.
    std::array<RowOffsets, 2048> own;
    for (size_t first = 0; first < rows.list.size(); first += own.size()) {
      size_t size = 0;
      for (const RowOffsets row : rows.list.subspan(first, own.size())) {
        own[size] = row;
        size += static_cast<size_t>(ShardOf(row.target >> kBitsOfNeighbours, count) ==
                                    static_cast<size_t>(shard));
      }
      update({absl::MakeSpan(own.data(), size), rows.begin, rows.end});
    }
  });
}

}  // namespace

Rows AllElements(int64_t count) {
  static constexpr RowOffsets kFirst = {0, 0};
  return {absl::MakeConstSpan(&kFirst, 1), 0, count};
}

absl::StatusOr<std::vector<RowOffsets>> RowsAt(const Tensor& indices, int64_t table_rows,
                                               int64_t width) {
  const Integers index(indices);
  // The list, and its copies when it is sorted into shards.
  if (!HasRoomFor(3.0 * sizeof(RowOffsets) * static_cast<double>(index.size()))) {
    return OutOfMemory(absl::StrCat("listing ", index.size(), " rows to update"));
  }
  RETURN_IF_ERROR(CheckIndices(indices, table_rows));
  std::vector<RowOffsets> rows(index.size());
  RowOffsets* const out = rows.data();
  for (int64_t i = 0; i < index.size(); ++i) out[i] = {index[i] * width, i * width};
  return rows;
}

void ShardRows(ThreadPool& pool, const Rows& rows, double nanos_per_element,
               absl::FunctionRef<void(const Rows&)> update) {
  const int64_t width = rows.end - rows.begin;
  if (width == 0 || rows.list.empty()) return;
  if (width <= kNarrowRow) {
    return nanos_per_element > kNanosToReadRow ? ShardNarrowRows(pool, rows, update) : update(rows);
  }
  if (width >= kWideRow) return ShardByColumn(pool, rows, nanos_per_element, update);
  const double nanos = static_cast<double>(rows.list.size()) *
                       (kNanosPerRow + nanos_per_element * static_cast<double>(width));
  if (nanos < 2 * kMinNanosPerRowShard || pool.num_threads() == 1) return update(rows);
  const double count = std::min<double>(pool.num_threads(), nanos / kMinNanosPerRowShard);
  ShardByTarget(pool, rows, static_cast<int>(count), update);
}

}  // namespace tensord
