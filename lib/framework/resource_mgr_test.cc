#include "tensord/lib/framework/resource_mgr.h"

#include <atomic>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "gtest/gtest.h"
#include "tensord/platform/status_testing.h"

namespace tensord {
namespace {

struct Apple : Resource {
  static constexpr std::string_view kTypeName = "Apple";
};
struct Pear : Resource {
  static constexpr std::string_view kTypeName = "Pear";
};

template <typename T>
ResourceHandle HandleIn(const std::string& container) {
  return ResourceHandle({"cpu", container, "name", std::string(T::kTypeName), {}});
}

template <typename T>
std::shared_ptr<T> Create(ResourceMgr& resources, const ResourceHandle& handle) {
  return resources.LookupOrCreate<T>(handle, [] { return std::make_shared<T>(); }).value();
}

class ResourceMgrTest : public testing::Test {
 protected:
  ResourceMgr resources_{"default"};
  const ResourceHandle handle_ = HandleIn<Apple>("a");
  const std::shared_ptr<Apple> apple_ = Create<Apple>(resources_, handle_);
};

TEST_F(ResourceMgrTest, WhatIsListedCanBeInsertedElsewhereOnce) {
  const std::vector<ResourceMgr::Entry> entries = resources_.List();
  ASSERT_EQ(entries.size(), 1);
  ResourceMgr other("default");
  EXPECT_TRUE(other.Insert(entries[0]).ok());
  EXPECT_EQ(other.Lookup<Apple>(HandleIn<Apple>("a")).value(), apple_);
  EXPECT_ERROR(other.Insert(entries[0]), kAlreadyExists, "a/name/Apple");
}

TEST_F(ResourceMgrTest, ContainerNameAndTypeMakeTheAddress) {
  EXPECT_EQ(Create<Apple>(resources_, HandleIn<Apple>("a")), apple_);
  EXPECT_ERROR(resources_.Lookup<Apple>(HandleIn<Apple>("b")), kNotFound, "b/name/Apple");
  EXPECT_ERROR(resources_.Lookup<Pear>(HandleIn<Pear>("a")), kNotFound, "a/name/Pear");
}

TEST_F(ResourceMgrTest, RefusesAHandleOfAnotherType) {
  EXPECT_ERROR(resources_.Lookup<Pear>(handle_), kInvalidArgument, "wrong type");
  EXPECT_ERROR(resources_.Lookup<Pear>(ResourceHandle()), kInvalidArgument, "wrong type");
}

TEST_F(ResourceMgrTest, AHandleForgetsADeletedResourceThatIsStillInUse) {
  EXPECT_OK(resources_.Delete(handle_));
  EXPECT_ERROR(resources_.Delete(handle_), kNotFound, "a/name");
  EXPECT_ERROR(resources_.Lookup<Apple>(handle_), kNotFound, "a/name");
  EXPECT_NE(Create<Apple>(resources_, handle_), apple_);
}

TEST_F(ResourceMgrTest, ClearEmptiesOneContainer) {
  Create<Apple>(resources_, HandleIn<Apple>("b"));
  resources_.Clear("a");
  resources_.Clear("absent");
  EXPECT_ERROR(resources_.Lookup<Apple>(handle_), kNotFound, "a/name");
  EXPECT_OK(resources_.Lookup<Apple>(HandleIn<Apple>("b")));
}

TEST_F(ResourceMgrTest, AHandleDoesNotCarryAResourceToAnotherManager) {
  ResourceMgr other("default");
  EXPECT_NE(Create<Apple>(other, handle_), apple_);
  EXPECT_EQ(resources_.Lookup<Apple>(handle_).value(), apple_);
}

TEST_F(ResourceMgrTest, RacingThreadsCreateOnce) {
  std::atomic<int> created = 0;
  const auto create = [&] {
    ++created;
    return std::make_shared<Pear>();
  };
  std::vector<std::thread> threads(8);
  for (std::thread& thread : threads) {
    thread = std::thread(
        [&] { EXPECT_OK(resources_.LookupOrCreate<Pear>(HandleIn<Pear>("a"), create)); });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(created, 1);
}

TEST(ResourceMgr, AnOwningHandleTakesItsResourceAlong) {
  const auto resources = std::make_shared<ResourceMgr>("default");
  const ResourceHandle by_name = HandleIn<Apple>("box");
  ResourceHandle owning(by_name.address(), resources);
  Create<Apple>(*resources, owning);
  ResourceHandle copy = owning;
  owning = ResourceHandle();
  EXPECT_TRUE(resources->Lookup<Apple>(by_name).ok());
  copy = ResourceHandle();
  EXPECT_TRUE(absl::IsNotFound(resources->Lookup<Apple>(by_name).status()));
}

TEST(ResourceMgr, ARemovedResourceThatALookupOutlastsEndsWithNoLockHeld) {
  struct Basket : Apple {
    ResourceHandle contents;
  };
  const auto resources = std::make_shared<ResourceMgr>("default");
  const ResourceHandle handle = HandleIn<Apple>("box");
  auto in_use = std::make_shared<Basket>();
  in_use->contents = ResourceHandle(HandleIn<Pear>("box").address(), resources);
  Create<Pear>(*resources, in_use->contents);
  ASSERT_OK(resources->LookupOrCreate<Apple>(handle, [&] { return in_use; }));
  ASSERT_OK(resources->Delete(handle));
  EXPECT_OK(resources->LookupOrCreate<Apple>(handle, [&] {
    in_use = nullptr;  // As another thread might, just then.
    return std::make_shared<Apple>();
  }));
  EXPECT_ERROR(resources->Lookup<Pear>(HandleIn<Pear>("box")), kNotFound, "box/name/Pear");
}

TEST(ResourceMgr, ABorrowerKeepsTheManagerButNotItsResources) {
  std::shared_ptr<ResourceMgr> resources = ResourceMgr::Create("default");
  const std::shared_ptr<ResourceMgr> borrowed = ResourceMgr::Borrow(resources);
  const ResourceHandle handle = HandleIn<Apple>("box");
  Create<Apple>(*resources, handle);
  EXPECT_TRUE(borrowed->Lookup<Apple>(handle).ok());
  resources = nullptr;
  EXPECT_TRUE(absl::IsNotFound(borrowed->Lookup<Apple>(handle).status()));
}

}  // namespace
}  // namespace tensord
