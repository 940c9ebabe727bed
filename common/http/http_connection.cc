#include "common/http/http_connection.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "boost/beast/core/flat_buffer.hpp"
#include "common/http/http_codec.h"
#include "common/http/http_stream.h"

namespace postern {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using boost::system::error_code;
using Clock = std::chrono::steady_clock;
using http_codec::Parser;
using http_codec::ResponseHead;

constexpr uint32_t kMaxHeaderBytes = 32 << 10;
constexpr size_t kInitialReadBytes = size_t{4} << 10;
constexpr size_t kBodyReadBytes = size_t{64} << 10;
// Timeout for a client to send its next request or read its response.
constexpr std::chrono::seconds kIdleTimeout(120);
// Replaces kIdleTimeout while the server is at a limit.
constexpr std::chrono::seconds kIdleTimeoutWhenOverloaded(2);
// The number of connections over the limit that are accepted to send a 503.
constexpr size_t kMaxRejectedConnections = 64;

HttpResponse MakeOverloadResponse(absl::string_view limit, int64_t value) {
  HttpResponse response = MakeTextResponse(
      503, absl::StrCat("The server is at its limit ", limit, " (", value,
                        "). Nothing ran. Retry later."));
  response.headers.emplace_back("Retry-After", "1");
  return response;
}

}  // namespace

// Dispatches one request at a time. Continues reading while a response is
// pending, to detect a disconnect.
class HttpConnections::Connection
    : public HttpResponder,
      public std::enable_shared_from_this<Connection> {
 public:
  Connection(TcpSocket socket, TlsContext* tls_context,
             std::shared_ptr<HttpConnections> server)
      : stream_(std::move(socket), tls_context), server_(std::move(server)) {
    server_->connections_.insert(this);
  }

  ~Connection() override { Unregister(); }

  void Read() {
    if (is_reading_ || !stream_.is_open() || buffer_.size() > kMaxHeaderBytes)
      return;
    is_reading_ = true;
    read_buffer_.resize(parser_.has_value() ? kBodyReadBytes
                                            : kInitialReadBytes);
    stream_.AsyncReadSome(asio::buffer(read_buffer_),
                          BindHandler(&Connection::OnRead));
  }

  // Sends `response` without dispatching a request, and disables keep-alive.
  void RejectRequest(HttpResponse response) {
    keep_alive_ = false;
    parser_.reset();
    buffer_.consume(buffer_.size());
    Respond(std::move(response));
  }

  void Sweep() {
    if (is_streaming_) {
      WriteChunk(":\n\n");
    } else if (is_waiting_for_client() &&
               Clock::now() - waiting_since_ > kIdleTimeout) {
      Close();
    }
  }

  void Close() {
    Unregister();
    stream_.Close();
    // A pending write still references the first output.
    output_.resize(is_writing_ ? 1 : 0);
    if (Task task = std::exchange(on_disconnect_, nullptr)) task();
  }

  bool is_responding() const { return is_responding_; }
  bool is_waiting_for_client() const {
    return !is_responding_ || !output_.empty();
  }
  Clock::time_point waiting_since() const { return waiting_since_; }
  size_t buffered_bytes() const { return buffered_bytes_; }

  void Respond(HttpResponse response) override {
    std::string head = SerializeHead(response, response.body.size());
    Write({std::move(head), is_head_request_ ? "" : std::move(response.body),
           /*is_last=*/true});
  }

  void StartEvents() override {
    if (std::exchange(is_streaming_, true)) return;
    StartBody({200,
               "text/event-stream",
               "",
               {{"Cache-Control", "no-cache"}, {"X-Accel-Buffering", "no"}}});
  }

  void SendEvent(absl::string_view data) override {
    StartEvents();
    WriteChunk(absl::StrCat("data: ", data, "\n\n"));
  }

  void EndEvents() override {
    StartEvents();
    is_streaming_ = false;
    EndBody();
  }

  void StartBody(HttpResponse response) override {
    Write({SerializeHead(response, /*content_length=*/std::nullopt)});
    WriteChunk(response.body);
  }

  void SendChunk(absl::string_view data, Task on_sent) override {
    WriteChunk(data);
    Write({.on_sent = std::move(on_sent)});
  }

  void EndBody() override {
    Write({.body = http_codec::SerializeLastChunk(), .is_last = true});
  }

  void Abort() override { Close(); }

  void OnDisconnect(Task task) override {
    if (!stream_.is_open()) return server_->loop.Defer(std::move(task));
    on_disconnect_ = std::move(task);
  }

 private:
  struct Output {
    std::string head;
    std::string body;
    bool is_last = false;
    size_t sent_bytes = 0;
    Task on_sent;

    size_t size() const { return head.size() + body.size(); }

    HttpStream::WriteBuffers GetUnsentBuffers() const {
      return {asio::buffer(head) + sent_bytes,
              asio::buffer(body) +
                  (sent_bytes - std::min(sent_bytes, head.size()))};
    }
  };

  // A completion handler that runs under the loop mutex and keeps the
  // connection alive until it runs.
  struct Handler {
    std::shared_ptr<Connection> self;
    EventLoop* loop;
    void (Connection::*callback)(size_t bytes);

    using executor_type = LoopLockExecutor;
    executor_type get_executor() const noexcept { return {loop}; }

    void operator()(error_code error, size_t bytes = 0) const {
      error || !self->stream_.is_open() ? self->Close()
                                        : ((*self).*callback)(bytes);
    }
  };

  Handler BindHandler(void (Connection::*callback)(size_t)) {
    return {shared_from_this(), &server_->loop, callback};
  }

  void Unregister() {
    server_->connections_.erase(this);
    SetBufferedBytes(0);
  }

  void SetBufferedBytes(size_t bytes) {
    server_->buffered_bytes_ += bytes - std::exchange(buffered_bytes_, bytes);
  }

  void OnRead(size_t bytes) {
    is_reading_ = false;
    // After the last request, input is dropped rather than left unread, which
    // would reset the connection and lose the response.
    if (keep_alive_)
      buffer_.commit(asio::buffer_copy(buffer_.prepare(bytes),
                                       asio::buffer(read_buffer_)));
    ProcessInput();
  }

  void ProcessInput() {
    if (!is_responding_ && keep_alive_ && buffer_.size() > 0 &&
        stream_.is_open())
      Parse();
    Read();
  }

  void Parse() {
    if (!parser_.has_value()) {
      waiting_since_ = Clock::now();
      parser_.emplace();
      parser_->header_limit(kMaxHeaderBytes);
      parser_->body_limit(server_->limits.max_request_bytes());
    }
    const bool had_header = parser_->is_header_done();
    error_code error;
    while (!error && !parser_->is_done() && buffer_.size() > 0)
      buffer_.consume(parser_->put(buffer_.data(), error));
    if (error == http::error::need_more) error = {};
    SetBufferedBytes(parser_->get().body().size());
    if (buffered_bytes_ > kBodyReadBytes && !server_->TrimBuffers())
      return RejectRequest(MakeOverloadResponse(
          "max-buffered-mb", server_->limits.max_buffered_mb));
    if (!stream_.is_open()) return;
    if (error || parser_->is_done()) return DispatchRequest(error);
    if (!had_header && parser_->is_header_done() &&
        absl::EqualsIgnoreCase(
            http_codec::ToStringView(parser_->get()[http::field::expect]),
            "100-continue")) {
      Write({http_codec::SerializeHead(
          ResponseHead(http::status::continue_, /*version=*/11))});
    }
  }

  void DispatchRequest(error_code error) {
    if (error && error != http::error::body_limit) {
      return RejectRequest(
          error == http::error::header_limit
              ? MakeTextResponse(
                    431, "The headers are larger than the limit of 32 KB.")
              : MakeTextResponse(
                    400, absl::StrCat("This is not a valid HTTP/1.1 request: ",
                                      error.message(), ".")));
    }
    is_responding_ = true;
    keep_alive_ = !error && parser_->keep_alive();
    if (!keep_alive_) buffer_.consume(buffer_.size());
    is_head_request_ = parser_->get().method() == http::verb::head;
    server_->handler_(http_codec::ParsedRequest(*parser_), shared_from_this());
    parser_.reset();
  }

  // The body is chunked if `content_length` is nullopt. Closes the connection
  // if a header value is too large.
  std::string SerializeHead(const HttpResponse& response,
                            std::optional<size_t> content_length) {
    keep_alive_ &= server_->keep_alive_enabled;
    ResponseHead head;
    head.result(static_cast<unsigned>(response.status));
    head.set(http::field::content_type, response.content_type);
    if (!keep_alive_) head.keep_alive(false);
    if (!http_codec::AddHeaders(response.headers, head) ||
        !http_codec::AddHeaders(server_->common_headers_, head))
      Close();
    content_length.has_value() ? head.content_length(*content_length)
                               : head.chunked(true);
    return http_codec::SerializeHead(head);
  }

  void WriteChunk(absl::string_view data) {
    if (!data.empty()) Write({.body = http_codec::SerializeChunk(data)});
  }

  void Write(Output output) {
    if (output.is_last) on_disconnect_ = nullptr;
    if (!stream_.is_open()) return;
    SetBufferedBytes(buffered_bytes_ + output.size());
    output_.push_back(std::move(output));
    if (output_.size() > 1) return;
    waiting_since_ = Clock::now();
    Flush();
    if (!output_.empty())
      server_->loop.Defer([server = server_] { server->TrimBuffers(); });
  }

  void OnWrite(size_t bytes) {
    is_writing_ = false;
    output_.front().sent_bytes += bytes;
    Flush();
  }

  void Flush() {
    while (!output_.empty()) {
      Output& output = output_.front();
      if (output.sent_bytes < output.size())
        output.sent_bytes += stream_.TryWriteSome(output.GetUnsentBuffers());
      if (output.sent_bytes < output.size()) {
        is_writing_ = true;
        return stream_.AsyncWriteSome(output.GetUnsentBuffers(),
                                      BindHandler(&Connection::OnWrite));
      }
      SetBufferedBytes(buffered_bytes_ -
                       std::min(buffered_bytes_, output.size()));
      if (output.is_last) EndResponse();
      if (output.on_sent)
        server_->loop.mailbox().Post(std::move(output.on_sent));
      output_.pop_front();
    }
  }

  void EndResponse() {
    is_responding_ = false;
    SetBufferedBytes(0);
    if (!keep_alive_) {
      if (!stream_.AsyncSendCloseNotify(
              BindHandler(&Connection::ShutDownOutput)))
        ShutDownOutput();
    } else if (buffer_.size() > 0) {
      server_->loop.Defer(
          [self = shared_from_this()] { self->ProcessInput(); });
    }
  }

  void ShutDownOutput(size_t /*bytes*/ = 0) { stream_.ShutDownOutput(); }

  HttpStream stream_;
  const std::shared_ptr<HttpConnections> server_;
  std::vector<char> read_buffer_;  // The target of the pending read.
  boost::beast::flat_buffer buffer_;
  std::optional<Parser> parser_;
  std::deque<Output> output_;
  size_t buffered_bytes_ = 0;  // Request body plus output.
  bool is_reading_ = false;
  bool is_writing_ = false;
  bool is_responding_ = false;
  bool is_streaming_ = false;
  bool keep_alive_ = true;
  bool is_head_request_ = false;
  Clock::time_point waiting_since_ = Clock::now();
  Task on_disconnect_;
};

void HttpConnections::Add(TcpSocket socket, TlsContext* tls_context) {
  const auto limit = static_cast<size_t>(limits.max_connections);
  const bool has_capacity =
      connections_.size() < limit || CloseSlowestConnection(0);
  // A 503 cannot be sent before the TLS handshake.
  if (!has_capacity && (tls_context != nullptr ||
                        connections_.size() >= limit + kMaxRejectedConnections))
    return;
  const auto connection = std::make_shared<Connection>(
      std::move(socket), tls_context, shared_from_this());
  if (!has_capacity)
    connection->RejectRequest(
        MakeOverloadResponse("max-connections", limits.max_connections));
  connection->Read();
}

void HttpConnections::Sweep() {
  std::vector<std::shared_ptr<Connection>> connections;
  connections.reserve(connections_.size());
  for (Connection* connection : connections_)
    connections.push_back(connection->shared_from_this());
  for (const auto& connection : connections) connection->Sweep();
}

bool HttpConnections::is_idle() const {
  return std::ranges::none_of(connections_, &Connection::is_responding);
}

bool HttpConnections::CloseSlowestConnection(size_t bytes) {
  Connection* slowest_connection = nullptr;
  Clock::time_point earliest_wait_start =
      Clock::now() - kIdleTimeoutWhenOverloaded;
  for (Connection* connection : connections_) {
    if (connection->is_waiting_for_client() &&
        connection->buffered_bytes() >= bytes &&
        connection->waiting_since() < earliest_wait_start) {
      slowest_connection = connection;
      earliest_wait_start = connection->waiting_since();
    }
  }
  if (slowest_connection != nullptr)
    slowest_connection->shared_from_this()->Close();
  return slowest_connection != nullptr;
}

bool HttpConnections::TrimBuffers() {
  while (std::cmp_greater(buffered_bytes_, limits.max_buffered_mb << 20)) {
    if (!CloseSlowestConnection(kBodyReadBytes)) return false;
  }
  return true;
}

}  // namespace postern
