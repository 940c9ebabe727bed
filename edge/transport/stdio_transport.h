#ifndef POSTERN_EDGE_TRANSPORT_STDIO_TRANSPORT_H_
#define POSTERN_EDGE_TRANSPORT_STDIO_TRANSPORT_H_

#include <string>
#include <thread>

#include "absl/status/status.h"
#include "common/async/event_loop.h"
#include "common/config/config.h"
#include "edge/mcp/mcp_server.h"
#include "edge/mcp/response_writer.h"
#include "edge/mcp/subscriptions.h"
#include "edge/mcp/tool_call_dispatcher.h"
#include "edge/transport/transport.h"

namespace postern::edge {

// Serves MCP on stdin and stdout, one message per line. Requests process
// shutdown when stdin has reached EOF and all responses are written, or when
// stdout is closed.
class StdioTransport : public Transport {
 public:
  // Reference arguments must outlive this object.
  StdioTransport(EventLoop& loop, const ServerLimits& limits,
                 policy::v1::Caller caller, McpServer& mcp_server,
                 ToolCallDispatcher& tool_calls, Subscriptions& subscriptions);
  ~StdioTransport() override;

  absl::Status CheckConfig(const config::Config& /*config*/) const override {
    return absl::OkStatus();
  }
  void OnConfigChanged() override {}
  void StopReceiving() override { is_receiving_ = false; }
  bool idle() const override { return true; }

 private:
  class LineResponseWriter;

  // These three methods run on `reader_thread_`: stdin may be a regular file,
  // which the event loop cannot poll.
  void ReadInput();
  bool WaitUntilReadable(int input_fd) const;
  void PostLine(std::string line);

  void OnLine(const std::string& line);
  void StopIfDone() const;

  EventLoop& loop_;
  // Copied at construction, since `reader_thread_` cannot safely read a
  // reloaded config.
  const ServerLimits limits_;
  RequestContext context_;
  McpServer& mcp_server_;
  ToolCallDispatcher& tool_calls_;
  Subscriptions& subscriptions_;
  bool is_receiving_ = true;
  bool has_input_ended_ = false;
  int pending_response_count_ = 0;
  const int stop_event_fd_;
  std::thread reader_thread_;
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_TRANSPORT_STDIO_TRANSPORT_H_
