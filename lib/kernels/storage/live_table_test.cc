#include "tensord/lib/kernels/storage/live_table.h"

#include <memory>

#include "gtest/gtest.h"
#include "tensord/lib/kernels/state/variable_access.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

class LiveTableTest : public testing::Test {
 protected:
  LiveTableTest() {
    variable_->value() = Tensor::Zeros(DataType::kUint8, {20 << 20}).value();
    table_ = LiveTable::OfLarge(variable_);
  }

  char FirstByte() const {
    char byte = 0;
    table_->CopyOut(0, {&byte, 1});
    return byte;
  }

  const VariableRef variable_ = std::make_shared<Variable>("v", DataType::kUint8);
  std::unique_ptr<LiveTable> table_;
};

TEST_F(LiveTableTest, SeesASparseUpdateThatStaysInPlace) {
  const void* const before = variable_->value().data();
  ASSERT_OK(MakeSoleOwner(*variable_));
  *variable_->value().mutable_data() = 7;
  EXPECT_EQ(variable_->value().data(), before);
  EXPECT_EQ(FirstByte(), 7);
}

TEST_F(LiveTableTest, MissesADenseUpdateAndAllAfterIt) {
  Rewrite rewrite;
  ASSERT_OK(rewrite.Begin(variable_->value()));
  rewrite.Commit();
  ASSERT_OK(MakeSoleOwner(*variable_));
  *variable_->value().mutable_data() = 7;
  EXPECT_EQ(FirstByte(), 0);
}

TEST_F(LiveTableTest, LeavesAValueThatWasReadUnchanged) {
  ASSERT_OK_AND_ASSIGN(const Tensor read, variable_->Read());
  ASSERT_OK(table_->CopyIn(0, "x"));
  EXPECT_EQ(*read.data(), 0);
  EXPECT_EQ(*variable_->value().data(), 'x');
  table_.reset();
  EXPECT_TRUE(variable_->value().IsSoleOwner());
}

TEST_F(LiveTableTest, DoesNotWriteIntoAnotherShape) {
  variable_->value() = Tensor::Zeros(DataType::kUint8, {1}).value();
  EXPECT_ERROR(table_->CopyIn(100, "x"), kAborted, "changed its shape");
  EXPECT_EQ(LiveTable::OfLarge(variable_), nullptr);
}

}  // namespace
}  // namespace tensord
