#include "tensord/lib/kernels/data/read_ahead.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <future>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tensord/lib/framework/op_registry.h"
#include "tensord/lib/framework/resource_mgr.h"
#include "tensord/lib/kernels/data/list_dataset.h"

namespace tensord {
namespace {

using ::testing::ElementsAre;

class NoFunctions final : public FunctionRuntime {
 public:
  void Call(const Callee& /*callee*/, std::string_view /*device*/, const StepContext& /*caller*/,
            Element /*args*/, DoneWith<Element> done) override {
    done(Unimplemented("no functions"));
  }
  const OpRegistry& ops() const override { return ops_; }
  const FunctionLibrary& library() const override { return library_; }
  std::shared_ptr<FunctionRuntime> Fork(FunctionLibrary /*library*/) const override {
    return std::make_shared<NoFunctions>();
  }

 private:
  OpRegistry ops_;
  FunctionLibrary library_;
};

class ReadAheadTest : public ::testing::Test {
 protected:
  static DatasetPtr Numbers(int64_t count) {
    Dataset::Definition definition;
    definition.kind = ListDataset::MakeKind({DataType::kInt64}, {Shape()});
    for (int64_t i = 0; i < count; ++i) definition.inputs.push_back(Tensor::Scalar(i));
    return std::make_shared<ListDataset>(std::move(definition));
  }

  static ReadAhead::Options InParallel(int64_t parallelism, bool deterministic = true) {
    ReadAhead::Options options;
    options.parallelism = options.capacity = parallelism;
    options.deterministic = deterministic;
    return options;
  }

  // An error is -1.
  std::vector<int64_t> Read(ReadAhead& iterator, size_t most = 1 << 20) {
    std::vector<int64_t> values;
    while (values.size() < most) {
      Element element;
      const absl::StatusOr<bool> found = iterator.Next(context_, element);
      if (!found.value_or(true)) break;
      values.push_back(found.ok() ? element[0].scalar<int64_t>() : -1);
    }
    return values;
  }

  ThreadPool pool_{1};
  NoFunctions functions_;
  const StepContext step_{0, &pool_, Cancellation(), nullptr, &functions_};
  const Device device_{"/device:CPU:0", 1, ResourceMgr::Create("default")};
  Pipeline pipeline_{Context(step_, device_, {}, {}, {}), {}};
  IteratorContext context_{pipeline_, Cancellation()};
};

TEST_F(ReadAheadTest, KeepsTheOrderWhoeverDoesTheWork) {
  using Threads = ReadAhead::Threads;
  for (const Threads threads : {Threads::kAlways, Threads::kUnlessQuick, Threads::kOnceSlow}) {
    ReadAhead::Options options = InParallel(4);
    options.threads = threads;
    ReadAhead iterator(context_, Numbers(500), options,
                       [](IteratorContext& /*context*/, Element& /*element*/) { return true; });
    const std::vector<int64_t> values = Read(iterator);
    EXPECT_EQ(values.size(), 500);
    EXPECT_TRUE(std::is_sorted(values.begin(), values.end()));
  }
}

TEST_F(ReadAheadTest, ErrorsAndTheEndKeepTheirPlaces) {
  ReadAhead iterator(context_, Numbers(9), InParallel(4),
                     [](IteratorContext& /*context*/, Element& element) -> absl::StatusOr<bool> {
                       if (element[0].scalar<int64_t>() == 1) return Internal("one");
                       return element[0].scalar<int64_t>() != 4;
                     });
  EXPECT_THAT(Read(iterator), ElementsAre(0, -1, 2, 3));
}

TEST_F(ReadAheadTest, AStuckElementIsOvertakenAndThenCancelledByTheDestructor) {
  std::promise<void> released;
  const auto first_waits = [&](IteratorContext& context, Element& element) {
    if (element[0].scalar<int64_t>() > 0) return true;
    const auto subscription =
        context.cancellation.OnCancel([&](const absl::Status& /*why*/) { released.set_value(); });
    released.get_future().wait();
    return true;
  };
  ReadAhead iterator(context_, Numbers(4), InParallel(2, /*deterministic=*/false), first_waits);
  EXPECT_THAT(Read(iterator, 3), ElementsAre(1, 2, 3));
  EXPECT_FALSE(iterator.IsReady());
}

TEST_F(ReadAheadTest, SavesWhatItHasBuffered) {
  ReadAhead saved(context_, Numbers(6), InParallel(3));
  Read(saved, 2);
  IteratorState saving;
  saved.Checkpoint(context_, saving);
  const std::string bytes = std::move(saving).Finish().value();

  ReadAhead restored(context_, Numbers(6), InParallel(3));
  IteratorState restoring(bytes);
  restored.Checkpoint(context_, restoring);
  ASSERT_TRUE(restoring.ok());
  EXPECT_THAT(Read(restored), ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(Read(saved), ElementsAre(2, 3, 4, 5));
}

}  // namespace
}  // namespace tensord
