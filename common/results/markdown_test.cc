#include "common/results/markdown.h"

#include <string>

#include "common/json/json_text.h"
#include "gtest/gtest.h"

namespace postern {
namespace {

std::string EscapeCell(const std::string& json) {
  std::string cell;
  AppendEscapedMarkdownCell(json, cell);
  return cell;
}

TEST(MarkdownTest, EscapesMarkupCharacters) {
  for (const auto& [text, cell] : {
           std::pair{"first_name & (co) [1]", "first_name & (co) [1]"},
           {"a|b\\|", R"(a\|b\\\|)"},
           {"one\r\ntwo\n", "one<br>two<br>"},
           {"![x](y) <b> &lt; _i_ `c`", R"(![x]\(y) \<b> \&lt; \_i\_ \`c\`)"},
           {"\"\x1b", R"("\u001b)"},
       }) {
    EXPECT_EQ(EscapeCell(ToJsonString(text)), EscapeJson(cell));
  }
}

TEST(MarkdownTest, RendersNonStringValuesAsJson) {
  EXPECT_EQ(EscapeCell("-1.5"), "-1.5");
  EXPECT_EQ(EscapeCell(R"({"a":["|"]})"), EscapeJson(R"({"a":["\|"]})"));
}

}  // namespace
}  // namespace postern
