#include "common/results/tool_results.h"

#include <algorithm>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/string_view.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "common/results/markdown.h"

namespace postern {
namespace {

using executor::v1::Result;

Result MakeResult(const OrderedJson& structured_content, bool text_as_json,
                  std::string escaped_markdown) {
  Result result;
  result.set_structured_json(DumpJson(structured_content));
  result.set_escaped_text(text_as_json ? EscapeJson(result.structured_json())
                                       : std::move(escaped_markdown));
  return result;
}

}  // namespace

Result MakeTableResult(const OrderedJson& structured_content,
                       const OrderedJson& rows, bool text_as_json) {
  if (rows.empty())
    return MakeResult(structured_content, text_as_json, kNoResultsMarkdown);
  MarkdownTableWriter table;
  for (const auto& [key, value] : rows.front().items())
    table.AddCell(DumpJson(OrderedJson(key)));
  table.EndHeader(rows.front().size());
  for (const OrderedJson& row : rows) {
    for (const OrderedJson& value : row) table.AddCell(DumpJson(value));
    table.EndRow();
  }
  return MakeResult(structured_content, text_as_json,
                    std::move(table).Finish());
}

Result MakeRecordsResult(const OrderedJson& structured_content,
                         absl::string_view title, const OrderedJson& records,
                         bool text_as_json) {
  std::vector<MarkdownRecord> markdown_records;
  for (const OrderedJson& record : records) {
    MarkdownRecord& markdown_record = markdown_records.emplace_back();
    for (const auto& [key, value] : record.items()) {
      markdown_record.emplace_back(
          key, value.is_string() ? value.get<std::string>() : DumpJson(value));
    }
    std::ranges::sort(markdown_record);
  }
  return MakeResult(structured_content, text_as_json,
                    EscapeJson(RenderMarkdownRecords(title, markdown_records)));
}

Result MakeValidationResult(absl::string_view error, bool text_as_json) {
  OrderedJson validation = {{"valid", error.empty()}};
  if (!error.empty()) validation["errors"].push_back(std::string(error));
  return MakeRecordsResult(validation, "Validation Result",
                           OrderedJson::array({validation}), text_as_json);
}

}  // namespace postern
