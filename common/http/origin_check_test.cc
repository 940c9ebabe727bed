#include "common/http/origin_check.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/http/http_message.h"
#include "gtest/gtest.h"

namespace postern {
namespace {

class FakeRequest : public HttpRequest {
 public:
  // A header with a null value is absent.
  using Headers = std::vector<std::pair<absl::string_view, const char*>>;

  FakeRequest(const char* method, const char* path, Headers headers)
      : method_(method), path_(path), headers_(std::move(headers)) {}

  absl::string_view method() const override { return method_; }
  absl::string_view path() const override { return path_; }
  absl::string_view query() const override { return ""; }
  std::optional<absl::string_view> body() const override { return ""; }
  std::optional<std::string> GetHeader(absl::string_view name) const override {
    for (const auto& [key, value] : headers_) {
      if (key == name && value != nullptr) return value;
    }
    return std::nullopt;
  }

 private:
  const char* method_;
  const char* path_;
  Headers headers_;
};

TEST(OriginCheckTest, ChecksHostAndOriginAgainstAllowedHosts) {
  struct Case {
    const char* allowed_host;
    const char* host;
    const char* origin;
    bool expected;
  };
  for (const auto& [allowed_host, host, origin, expected] :
       std::vector<Case>{{"a.test", "localhost:1", "http://[::1]:2", true},
                         {"a.test", "192.0.2.1:1", nullptr, true},
                         {"a.test", "A.test:1", "https://a.test", true},
                         {"a.test", "b.test", nullptr, false},
                         {"a.test", nullptr, nullptr, false},
                         {"a.test", "a.test", "https://b.test", false},
                         {"a.test", "a.test", "https://b.test@a.test", false},
                         {"a.test", "a.test", "null", false},
                         {"a.test:1", "a.test:1", nullptr, true},
                         {"a.test:1", "a.test:2", nullptr, false},
                         {"*", "b.test", "https://c.test", true},
                         {"*", "b\".test", nullptr, false}}) {
    const FakeRequest request("POST", "/",
                              {{"Host", host}, {"Origin", origin}});
    EXPECT_EQ(HasAllowedHostAndOrigin(request, "192.0.2.1", {allowed_host}),
              expected)
        << testing::PrintToString(std::vector{allowed_host, host, origin});
  }
}

TEST(OriginCheckTest, ChecksSameOrigin) {
  struct Case {
    const char* method;
    const char* path;
    const char* host;
    const char* origin;
    const char* fetch_site;
    bool expected;
  };
  for (const auto& [method, path, host, origin, fetch_site, expected] :
       std::vector<Case>{
           {"GET", "/", "A.test", nullptr, "cross-site", true},
           {"GET", "/", "a.test:1", nullptr, nullptr, false},
           {"GET", "/", "b.test", nullptr, nullptr, false},
           {"GET", "/api/me", "a.test", nullptr, nullptr, true},
           {"GET", "/api/me", "a.test", nullptr, "same-origin", true},
           {"GET", "/api/me", "a.test", nullptr, "same-site", false},
           {"POST", "/", "a.test", "https://a.test", nullptr, true},
           {"POST", "/", "a.test", nullptr, nullptr, false},
           {"POST", "/", "localhost:1", "http://localhost:1", nullptr, true},
           {"POST", "/", "localhost:1", "http://localhost:2", nullptr,
            false}}) {
    const FakeRequest request(
        method, path,
        {{"Host", host}, {"Origin", origin}, {"Sec-Fetch-Site", fetch_site}});
    EXPECT_EQ(IsSameOriginRequest(request, "https://a.test", "/api/"), expected)
        << testing::PrintToString(
               std::vector{method, path, host, origin, fetch_site});
  }
}

}  // namespace
}  // namespace postern
