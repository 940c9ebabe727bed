#include "edge/transport/stdio_transport.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/async/event_loop.h"
#include "common/async/signals.h"
#include "common/base/limits.h"
#include "edge/mcp/json_rpc.h"
#include "edge/mcp/mcp_server.h"
#include "edge/mcp/response_writer.h"
#include "edge/mcp/subscriptions.h"
#include "edge/mcp/tool_call_dispatcher.h"

namespace postern::edge {
namespace {

constexpr int kInvalidFd = -1;

// Writes `message` and a newline to stdout. Blocks the event loop if the only
// client reads slowly, which applies backpressure to its calls.
void WriteLine(std::string message) {
  message += '\n';
  absl::string_view remaining = message;
  while (!remaining.empty()) {
    const ssize_t bytes_written =
        write(STDOUT_FILENO, remaining.data(), remaining.size());
    if (bytes_written >= 0) {
      remaining.remove_prefix(bytes_written);
    } else if (pollfd output{STDOUT_FILENO, POLLOUT, 0};
               errno != EAGAIN || poll(&output, 1, -1) < 0) {
      return RequestStop();
    }
  }
}

}  // namespace

class StdioTransport::LineResponseWriter : public ResponseWriter {
 public:
  explicit LineResponseWriter(StdioTransport& transport)
      : transport_(transport) {
    ++transport_.pending_response_count_;
  }

  void Send(std::string message) override { WriteLine(std::move(message)); }

  void Finish(Reply reply) override {
    if (!reply.session_token.empty()) {
      transport_.context_.session_token = std::move(reply.session_token);
      transport_.subscriptions_.AddStream(
          "", std::make_shared<LineResponseWriter>(transport_));
    }
    if (!reply.message.empty()) WriteLine(std::move(reply.message));
    --transport_.pending_response_count_;
    transport_.StopIfDone();
  }

  // A client disconnect stops the process, which cancels every call.
  void OnDisconnect(Task /*task*/) override {}

 private:
  StdioTransport& transport_;
};

StdioTransport::StdioTransport(EventLoop& loop, const ServerLimits& limits,
                               policy::v1::Caller caller, McpServer& mcp_server,
                               ToolCallDispatcher& tool_calls,
                               Subscriptions& subscriptions)
    : loop_(loop),
      limits_(limits),
      context_{.caller = std::move(caller)},
      mcp_server_(mcp_server),
      tool_calls_(tool_calls),
      subscriptions_(subscriptions),
      stop_event_fd_(eventfd(0, EFD_CLOEXEC)),
      reader_thread_([this] { ReadInput(); }) {}

StdioTransport::~StdioTransport() {
  eventfd_write(stop_event_fd_, 1);
  reader_thread_.join();
  close(stop_event_fd_);
}

void StdioTransport::ReadInput() {
  std::array<char, 65536> buffer{};
  std::string line;
  while (WaitUntilReadable(STDIN_FILENO)) {
    const ssize_t size = read(STDIN_FILENO, buffer.data(), buffer.size());
    if (size < 0 && errno == EAGAIN) continue;
    if (size <= 0) break;
    for (absl::string_view remaining(buffer.data(), size);
         !remaining.empty();) {
      const absl::string_view part = remaining.substr(0, remaining.find('\n'));
      if (line.size() <= limits_.max_request_bytes())
        absl::StrAppend(&line, part);
      if (part.size() == remaining.size()) break;
      PostLine(std::exchange(line, ""));
      remaining.remove_prefix(part.size() + 1);
    }
  }
  PostLine(std::move(line));
  loop_.mailbox().Post([this] {
    has_input_ended_ = true;
    tool_calls_.CancelApprovalPrompts();
    subscriptions_.CloseAllListeners();
    StopIfDone();
  });
  WaitUntilReadable(kInvalidFd);
}

// Blocks until `input_fd` is readable. Returns false on a stop request or if
// stdout is closed.
bool StdioTransport::WaitUntilReadable(int input_fd) const {
  std::array<pollfd, 3> events = {{{input_fd, POLLIN, 0},
                                   {stop_event_fd_, POLLIN, 0},
                                   {STDOUT_FILENO, 0, 0}}};
  while (poll(events.data(), events.size(), -1) < 0 && errno == EINTR) {
  }
  const bool is_output_closed = events[2].revents != 0;
  if (is_output_closed) RequestStop();
  return !is_output_closed && events[1].revents == 0;
}

void StdioTransport::PostLine(std::string line) {
  if (absl::StripAsciiWhitespace(line).empty()) return;
  loop_.mailbox().Post([this, line = std::move(line)] { OnLine(line); });
}

void StdioTransport::OnLine(const std::string& line) {
  if (!is_receiving_) return;
  const auto writer = std::make_shared<LineResponseWriter>(*this);
  line.size() <= limits_.max_request_bytes()
      ? mcp_server_.HandleInput(line, context_, writer)
      : writer->Finish(MakeRequestTooLargeReply(limits_));
}

void StdioTransport::StopIfDone() const {
  if (has_input_ended_ && pending_response_count_ == 0) RequestStop();
}

}  // namespace postern::edge
