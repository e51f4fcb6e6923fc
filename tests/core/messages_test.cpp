#include "weft/core/messages.hpp"

#include <stdexcept>
#include <thread>

#include "support/checks.hpp"
#include "support/messages.hpp"
#include "weft/core/detail/log.hpp"
#include "weft/core/progress.hpp"

namespace weft::test {
namespace {

using ::testing::internal::CaptureStderr;
using ::testing::internal::GetCapturedStderr;

TEST(Messages, GoToStderrWithAPrefixForTheirKind) {
  using enum Message::Kind;
  CaptureStderr();
  for (const Message::Kind kind : {progress, warning, work_lost, error})
    detail::log_message(kind, "100% {}");
  EXPECT_EQ(GetCapturedStderr(),
            "100% {}\nweft: warning: 100% {}\nweft: WARNING: 100% {}\nweft: 100% {}\n");
}

TEST(Messages, GoToASinkAloneUntilItIsRemoved) {
  CaptureStderr();
  {
    const MessageLog log;
    detail::warn("{} files", 3);
    Progress("task", 0).show(0, "details");
    EXPECT_EQ(log.text_of(Message::Kind::warning), "3 files\n");
    EXPECT_EQ(log.text_of(Message::Kind::progress), "task  details\n");
  }
  detail::warn("later");
  EXPECT_EQ(GetCapturedStderr(), "weft: warning: later\n");
}

TEST(Messages, GoToOneSinkThatKeepsItsStateAndMayRemoveItself) {
  std::vector<int> numbers;
  set_message_sink([&numbers, count = 0](const Message&) mutable {
    if (++count == 2) set_message_sink(nullptr);
    numbers.push_back(count);
  });
  detail::warn("first");
  detail::warn("second");
  EXPECT_EQ(numbers, (std::vector{1, 2}));
  EXPECT_FALSE(set_message_sink(nullptr));
}

TEST(Messages, AreNotLostToASinkThatThrows) {
  set_message_sink([](const Message&) { throw std::runtime_error("closed"); });
  CaptureStderr();
  detail::warn("kept");
  EXPECT_EQ(GetCapturedStderr(), "weft: warning: kept\n");
  EXPECT_TRUE(set_message_sink(nullptr));
}

TEST(Messages, ReachASinkOneAtATime) {
  int count = 0;
  set_message_sink([&](const Message&) {
    const int before = count;
    std::this_thread::sleep_for(std::chrono::microseconds(50));
    count = before + 1;
  });
  const auto warn_often = [] {
    for (int round = 0; round < 50; ++round) detail::warn("again");
  };
  std::thread other(warn_often);
  warn_often();
  other.join();
  set_message_sink(nullptr);
  EXPECT_EQ(count, 100);
}

}  // namespace
}  // namespace weft::test
