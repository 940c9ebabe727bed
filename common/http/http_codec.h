#ifndef POSTERN_COMMON_HTTP_HTTP_CODEC_H_
#define POSTERN_COMMON_HTTP_HTTP_CODEC_H_

// Converts between the types of http_message.h and HTTP/1.1 bytes, with Beast.
// Defined inline, so that only http_connection.cc compiles Beast.

#include <algorithm>
#include <cstddef>
#include <optional>
#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"
#include "boost/beast/core/buffers_to_string.hpp"
#include "boost/beast/http/chunk_encode.hpp"
#include "boost/beast/http/empty_body.hpp"
#include "boost/beast/http/parser.hpp"
#include "boost/beast/http/serializer.hpp"
#include "boost/beast/http/string_body.hpp"
#include "common/http/http_message.h"

namespace postern::http_codec {

namespace http = boost::beast::http;
using Parser = http::request_parser<http::string_body>;
// The status line and header fields of a response.
using ResponseHead = http::response<http::empty_body>;

inline absl::string_view ToStringView(boost::beast::string_view text) {
  return {text.data(), text.size()};
}

// A view of the request in `parser`.
class ParsedRequest : public HttpRequest {
 public:
  explicit ParsedRequest(const Parser& parser) : parser_(parser) {}

  absl::string_view method() const override {
    return ToStringView(parser_.get().method_string());
  }

  absl::string_view path() const override {
    const absl::string_view target = ToStringView(parser_.get().target());
    return target.substr(0, target.find('?'));
  }

  absl::string_view query() const override {
    return absl::StripPrefix(
        ToStringView(parser_.get().target()).substr(path().size()), "?");
  }

  std::optional<std::string> GetHeader(absl::string_view name) const override {
    auto [field, end] = parser_.get().equal_range({name.data(), name.size()});
    if (field == end) return std::nullopt;
    std::string value(ToStringView(field->value()));
    while (++field != end)
      absl::StrAppend(&value, ", ", ToStringView(field->value()));
    return value;
  }

  std::optional<absl::string_view> body() const override {
    if (!parser_.is_done()) return std::nullopt;
    return parser_.get().body();
  }

 private:
  const Parser& parser_;
};

// Adds `headers` to `head`, with CR, LF and NUL in values replaced by spaces.
// Returns false if a value exceeds the size that Beast can store.
inline bool AddHeaders(const HttpHeaders& headers, ResponseHead& head) {
  constexpr size_t kMaxValueBytes = 65000;
  for (auto [name, value] : headers) {
    if (value.size() > kMaxValueBytes) return false;
    std::ranges::replace_if(
        value, [](char c) { return c == '\r' || c == '\n' || c == '\0'; }, ' ');
    head.insert(name, value);
  }
  return true;
}

// The body is not serialized with the head, so that it is written without a
// copy.
inline std::string SerializeHead(const ResponseHead& head) {
  http::response_serializer<http::empty_body> serializer(head);
  serializer.split(true);
  std::string bytes;
  boost::system::error_code error;
  serializer.next(error, [&](boost::system::error_code&, const auto& buffers) {
    bytes = boost::beast::buffers_to_string(buffers);
  });
  return bytes;
}

// `data` must not be empty: an empty chunk ends the body.
inline std::string SerializeChunk(absl::string_view data) {
  return boost::beast::buffers_to_string(
      http::make_chunk(boost::asio::const_buffer(data.data(), data.size())));
}

inline std::string SerializeLastChunk() {
  return boost::beast::buffers_to_string(http::make_chunk_last());
}

}  // namespace postern::http_codec

#endif  // POSTERN_COMMON_HTTP_HTTP_CODEC_H_
