#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace weft {

/// Something that Weft has to tell the user, other than by an Error.
struct Message {
  enum class Kind {
    progress,   ///< A line of a Progress.
    warning,    ///< The work goes on, but perhaps not as was meant.
    work_lost,  ///< It goes on from an older checkpoint, since a newer one was damaged.
    error,      ///< A failure that cannot be thrown, or that `report_failure` was given.
  };

  Kind kind;
  std::string_view text;  ///< With no prefix or line end. Valid during the call.
};

using MessageSink = std::function<void(const Message&)>;

/// Sends this process's messages to `sink` in place of stderr; an empty one restores stderr.
/// Returns the sink before, which is not called again. Local, and allowed before the Runtime.
///
/// Weft's own threads call the sink too, but never two at once. It must not communicate. If it
/// throws, the message goes to stderr. An `error` may be the last thing that the process does:
/// write it out at once, or after two seconds it goes to stderr.
MessageSink set_message_sink(MessageSink sink);

/// Sends a program's own message the way that Weft's go. After a stop signal, stderr is not waited
/// for if its reader has stalled. Local.
void send_message(const Message& message);

/// `text` as it is safe to show on a terminal. Control characters, line ends too, become escapes
/// such as `\u001b`, and bytes that are not UTF-8 such as `\xff`. Weft's messages need none of
/// this. Local.
std::string printable(std::string_view text);

}  // namespace weft
