#include "tensord/lib/executor/turn.h"

#include <functional>
#include <memory>
#include <string>
#include <utility>

#include "gtest/gtest.h"
#include "tensord/platform/batch.h"

namespace tensord {
namespace {

struct ScriptedActor final : Actor {
  ScriptedActor(ThreadPool& pool, std::function<void(Turn&)> script)
      : threads(pool), script(std::move(script)) {}
  ThreadPool& pool() const override { return threads; }
  void Act(Turn& turn) override { script(turn); }

  ThreadPool& threads;
  std::function<void(Turn&)> script;
};

struct ScriptedChore final : Chore {
  explicit ScriptedChore(std::function<Actor*()> script) : script(std::move(script)) {}
  Actor* Do() override { return script(); }

  std::function<Actor*()> script;
};

TEST(TurnTest, WokenActorsFollowTheCurrentOneLatestFirstAndWritesComeLast) {
  ThreadPool pool(1);
  std::string order;
  ScriptedActor b(pool, [&](Turn& /*turn*/) { order += 'b'; });
  ScriptedActor c(pool, [&](Turn& /*turn*/) { order += 'c'; });
  ScriptedActor a(pool, [&](Turn& /*turn*/) {
    BatchScope::Defer([&] { order += '!'; });
    Turn::Wake(b);
    Turn::Wake(c);
    order += 'a';
  });
  Turn::Wake(a);
  EXPECT_EQ(order, "acb!");
}

TEST(TurnTest, LongTurnFlushesAndGoesOnInThePool) {
  auto pool = std::make_unique<ThreadPool>(1);
  ThreadPool& threads = *pool;
  bool flushed = false;
  bool resumed = false;
  ScriptedActor actor(threads, [&](Turn& turn) {
    resumed = threads.IsCurrentThread();
    if (resumed) return;
    BatchScope::Defer([&] { flushed = true; });
    EXPECT_FALSE(turn.Checkpoint(1));
    EXPECT_FALSE(turn.is_over());
    EXPECT_TRUE(turn.Checkpoint(1'000'000'000));
    EXPECT_TRUE(flushed && turn.is_over());
    turn.Postpone(actor);
  });
  Turn::Wake(actor);
  pool.reset();
  EXPECT_TRUE(resumed);
}

TEST(TurnTest, ChoresRunOnThePoolAndHandTheirActorOn) {
  auto pool = std::make_unique<ThreadPool>(1);
  ThreadPool& threads = *pool;
  int chores_done = 0;
  Actor* owner = nullptr;
  ScriptedChore chore([&] {
    EXPECT_TRUE(threads.IsCurrentThread());
    ++chores_done;
    return owner;
  });
  ScriptedActor actor(threads, [&](Turn& turn) {
    if (chores_done < 100'000) turn.Offload(chore, threads);
  });
  owner = &actor;
  Turn::Wake(actor);
  pool.reset();
  EXPECT_EQ(chores_done, 100'000);
}

}  // namespace
}  // namespace tensord
