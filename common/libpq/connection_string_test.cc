#include "common/libpq/connection_string.h"

#include "absl/status/status.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace postern {
namespace {

using ::testing::HasSubstr;
using ::testing::Pair;

TEST(ConnectionStringTest, ParsesUriKeywordAndNpgsqlFormats) {
  for (
      const char* text : {
          "postgresql://u:p%3B%40%20'@h:6/d?sslmode=verify-full",
          R"(host=h port=6 dbname=d user=u password='p;@ \'' sslmode=verify-full)",
          "Server=h; Port=6;Database=d;User ID=u;Pwd='p;@ ''';SSL "
          "Mode=VerifyFull;Pooling=true;",
          "host=h;port=6;database=d;username=u;password=\"p;@ "
          "'\";sslmode=verifyfull\r\n",
      }) {
    EXPECT_THAT(ParseConnectionString(text).value().keywords,
                testing::IsSupersetOf({Pair("host", "h"), Pair("port", "6"),
                                       Pair("dbname", "d"), Pair("user", "u"),
                                       Pair("password", "p;@ '"),
                                       Pair("sslmode", "verify-full")}))
        << text;
  }
}

TEST(ConnectionStringTest, OmitsInputFromErrorMessages) {
  for (const char* text :
       {"postgres://u:a@CANARY@h/d", "postgres://u:CANARY/x@h/d",
        "postgres://u:CANARY%zz@h/d", "postgres://u:CANARY/x?y@h/d",
        "mysql://u:CANARY@h/d?a=b;c", "password=a CANARY",
        "Host=h;Password=a;CANARY", "Host=h;Password=a;CANARY=b",
        "Host=h;Password='CANARY"}) {
    const absl::Status status = ParseConnectionString(text).status();
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << text;
    EXPECT_THAT(status.ToString(), testing::Not(HasSubstr("CANARY")));
  }
  EXPECT_THAT(ParseConnectionString("@env('UNSET')").status().ToString(),
              HasSubstr("UNSET"));
}

}  // namespace
}  // namespace postern
