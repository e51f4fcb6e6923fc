#pragma once

#include <map>
#include <string>
#include <utility>

#include "weft/core/messages.hpp"

namespace weft::test {

/// Collects this rank's messages for as long as it lives.
class MessageLog {
 public:
  MessageLog()
      : before_(set_message_sink([this](const Message& message) {
          lines_[message.kind].append(message.text) += '\n';
        })) {}
  MessageLog(const MessageLog&) = delete;
  MessageLog& operator=(const MessageLog&) = delete;
  ~MessageLog() { set_message_sink(std::move(before_)); }

  /// A line for each.
  [[nodiscard]] std::string text_of(Message::Kind kind) const { return lines_[kind]; }

 private:
  mutable std::map<Message::Kind, std::string> lines_;
  MessageSink before_;
};

}  // namespace weft::test
