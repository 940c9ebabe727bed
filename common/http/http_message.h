#ifndef POSTERN_COMMON_HTTP_HTTP_MESSAGE_H_
#define POSTERN_COMMON_HTTP_HTTP_MESSAGE_H_

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "common/async/event_loop.h"

namespace postern {

// Valid only while the handler runs.
class HttpRequest {
 public:
  virtual ~HttpRequest() = default;

  virtual absl::string_view method() const = 0;
  // Without the query.
  virtual absl::string_view path() const = 0;
  virtual absl::string_view query() const = 0;
  // Returns the value of the header `name`. Repeated values are joined by
  // commas.
  virtual std::optional<std::string> GetHeader(
      absl::string_view name) const = 0;
  // nullopt if the body exceeds max-request-kb.
  virtual std::optional<absl::string_view> body() const = 0;
};

using HttpHeaders = std::vector<std::pair<const char*, std::string>>;

struct HttpResponse {
  int status = 200;
  const char* content_type = "application/json";
  std::string body;
  HttpHeaders headers;
};

// Responds to one request asynchronously: with Respond(), server-sent events or
// a chunked body. All methods do nothing after the client disconnects.
class HttpResponder {
 public:
  virtual ~HttpResponder() = default;

  virtual void Respond(HttpResponse response) = 0;
  // Sends the event stream's headers. SendEvent() and EndEvents() call it if
  // needed.
  virtual void StartEvents() = 0;
  // `data` must be one line.
  virtual void SendEvent(absl::string_view data) = 0;
  virtual void EndEvents() = 0;
  virtual void StartBody(HttpResponse response) = 0;
  // Sends `data`, and runs `on_sent` after it is written to the socket.
  virtual void SendChunk(absl::string_view data, Task on_sent) = 0;
  virtual void EndBody() = 0;
  // Closes the connection, so that the client detects an incomplete body.
  virtual void Abort() = 0;

  virtual void OnDisconnect(Task task) = 0;
};

using HttpHandler =
    std::function<void(const HttpRequest&, std::shared_ptr<HttpResponder>)>;

inline HttpResponse MakeTextResponse(int status, absl::string_view text) {
  return {status, "text/plain", absl::StrCat(text, "\n")};
}

// Returns the response to a health probe: 200 if `health` is OK, else 503.
inline HttpResponse MakeHealthResponse(const absl::Status& health) {
  return health.ok() ? MakeTextResponse(200, "ok")
                     : MakeTextResponse(503, health.message());
}

}  // namespace postern

#endif  // POSTERN_COMMON_HTTP_HTTP_MESSAGE_H_
