#include "tensord/lib/kernels/state/rows.h"

#include <cstdint>
#include <random>
#include <utility>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

TEST(RowsAt, NamesTheFirstIndexOutOfRange) {
  EXPECT_ERROR(RowsAt(Tensor::Vector<int32_t>({0, 3, -1}), 3, 2), kInvalidArgument,
               "indices[1] = 3 is not in [0, 3)");
  EXPECT_ERROR(RowsAt(Tensor::Scalar<int64_t>(-1), 3, 2), kInvalidArgument, "= -1");
}

TEST(ShardRows, GivesTheResultOfASerialLoopWhenRowsRepeat) {
  ThreadPool pool(4);
  std::mt19937 random(1);
  for (const auto& [count, width] :
       {std::pair(0, 3), {5, 0}, {5, 3}, {20000, 3}, {9, 9000}, {70000, 1}, {40000, 2}}) {
    const int table_rows = count > 20000 ? 9000 : 7;
    std::vector<int32_t> indices(count);
    for (int32_t& index : indices) index = static_cast<int32_t>(random() % table_rows);
    ASSERT_OK_AND_ASSIGN(const auto list,
                         RowsAt(Tensor::Vector<int32_t>(indices), table_rows, width));
    const auto fold_into = [](std::vector<uint64_t>& table, const Rows& rows) {
      for (const RowOffsets& row : rows.list) {
        for (int64_t i = rows.begin; i < rows.end; ++i) {
          table[row.target + i] = table[row.target + i] * 31 + row.source + i;
        }
      }
    };
    std::vector<uint64_t> serial(static_cast<size_t>(table_rows) * width);
    std::vector<uint64_t> sharded = serial;
    fold_into(serial, {list, 0, width});
    ShardRows(pool, {list, 0, width}, 100, [&](const Rows& rows) { fold_into(sharded, rows); });
    EXPECT_TRUE(sharded == serial) << count << " rows of " << width;
  }
}

}  // namespace
}  // namespace tensord
