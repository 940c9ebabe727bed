#include "common/base/address.h"

#include <optional>
#include <utility>

#include "gtest/gtest.h"

namespace postern {
namespace {

TEST(AddressTest, SplitsUrl) {
  for (const auto& [text, expected] :
       {std::pair("https://a.test", "https|a.test|"),
        {"https://a.test/", "https|a.test|/"},
        {"https://A.test:443/x/../y?z=1", "https|A.test:443|/x/../y?z=1"},
        {"http://[::1]:80/mcp", "http|[::1]:80|/mcp"},
        {"http://localhost:1@a.test/", "http|a.test|/"},
        {"http://", "invalid"},
        {"http://a.test:port", "invalid"},
        {"ftp://a.test", "invalid"},
        {"a.test", "invalid"}}) {
    const std::optional<Url> url = SplitUrl(text);
    EXPECT_EQ(url.has_value()
                  ? url->scheme + "|" + url->authority + "|" + url->path
                  : "invalid",
              expected)
        << text;
  }
}

}  // namespace
}  // namespace postern
