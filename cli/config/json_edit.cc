#include "cli/config/json_edit.h"

#include <algorithm>
#include <cstddef>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "common/config/loader/json_source_map.h"
#include "common/json/json_text.h"

namespace postern::cli {
namespace {

using config::JsonSourceMap;

constexpr size_t kLineWidth = 72;

std::string FormatKeyPrefix(const OrderedJson& parent,
                            const OrderedJson::const_iterator& item) {
  return parent.is_object() ? ToJsonString(item.key()) + ": " : "";
}

// Formats `value`. `line_start` is a newline plus the value's indentation, or
// empty for single-line output.
std::string FormatValue(const OrderedJson& value,
                        const std::string& line_start) {
  if (!value.is_structured() || value.empty()) return DumpJson(value);
  if (!line_start.empty()) {
    if (std::string line = FormatValue(value, "");
        line.size() + line_start.size() <= kLineWidth)
      return line;
  }
  const std::string child_line_start =
      line_start.empty() ? "" : line_start + "  ";
  std::vector<std::string> items;
  for (auto item = value.begin(); item != value.end(); ++item)
    items.push_back(child_line_start + FormatKeyPrefix(value, item) +
                    FormatValue(*item, child_line_start));
  const std::string body =
      absl::StrJoin(items, child_line_start.empty() ? ", " : ",") + line_start;
  if (value.is_array()) return "[" + body + "]";
  return child_line_start.empty() ? "{ " + body + " }" : "{" + body + "}";
}

// Array elements are compared by index, so after an insertion `before` and
// `after` may be unrelated objects.
bool PreservesKeyOrder(const OrderedJson& before, const OrderedJson& after) {
  if (!before.is_object()) return true;
  auto after_it = after.begin();
  for (auto before_it = before.begin(); before_it != before.end();
       ++before_it, ++after_it) {
    if (after_it == after.end() || after_it.key() != before_it.key())
      return false;
  }
  return true;
}

// Copies the source text in one forward pass, applying replacements in offset
// order.
class JsonTextEditor {
 public:
  explicit JsonTextEditor(const std::string& text)
      : text_(text),
        line_break_(absl::StrContains(text, "\r\n") ? "\r\n" : "\n") {}

  void EditValue(const JsonSourceMap& source_node, const OrderedJson& before,
                 const OrderedJson& after) {
    if (before == after) return;
    if (!before.is_structured() || before.type() != after.type() ||
        !PreservesKeyOrder(before, after) ||
        source_node.end - source_node.start == 2)
      return ReplaceRange(source_node.start, source_node.end,
                          FormatValue(after, GetLineStart(source_node.start)));
    auto after_it = after.begin();
    auto before_it = before.begin();
    for (const JsonSourceMap& child : source_node.children) {
      if (after_it == after.end()) {
        ReplaceRange(child.key_start, child.end, "");
      } else {
        EditValue(child, *before_it++, *after_it++);
      }
      if (after_it != after.end() && !child.comma_offset.has_value())
        ReplaceRange(child.end, child.end, ",");
      if (after_it == after.end() && child.comma_offset.has_value() &&
          after.size() < before.size())
        ReplaceRange(*child.comma_offset, *child.comma_offset + 1, "");
    }
    AppendItems(source_node, after, after_it);
  }

  std::string Finish() && { return result_ + text_.substr(copied_offset_); }

 private:
  void AppendItems(const JsonSourceMap& source_node, const OrderedJson& after,
                   OrderedJson::const_iterator after_it) {
    const bool is_one_line =
        text_.find('\n', source_node.start) >= source_node.end;
    const std::string line_start =
        is_one_line ? "" : GetLineStart(source_node.start) + "  ";
    const std::string item_line_start =
        is_one_line || source_node.children.empty() ||
                source_node.children.back().line == source_node.line
            ? line_start
            : GetLineStart(source_node.children.back().key_start);
    std::vector<std::string> items;
    for (; after_it != after.end(); ++after_it)
      items.push_back((is_one_line ? " " : item_line_start) +
                      FormatKeyPrefix(after, after_it) +
                      FormatValue(*after_it, item_line_start));
    const size_t insert_offset =
        std::max(copied_offset_,
                 text_.find_last_not_of(" \t\r\n", source_node.end - 2) + 1);
    if (!items.empty())
      ReplaceRange(insert_offset, insert_offset, absl::StrJoin(items, ","));
  }

  std::string GetLineStart(size_t offset) const {
    const size_t start = text_.rfind('\n', offset) + 1;
    return line_break_ +
           text_.substr(start, text_.find_first_not_of(" \t", start) - start);
  }

  void ReplaceRange(size_t start, size_t end, const std::string& text) {
    result_.append(text_, copied_offset_, start - copied_offset_).append(text);
    copied_offset_ = end;
  }

  const std::string& text_;
  const std::string line_break_;
  std::string result_;
  size_t copied_offset_ = 0;
};

}  // namespace

std::string FormatPrettyJson(const OrderedJson& value) {
  return FormatValue(value, "\n") + "\n";
}

std::string EditJsonText(const std::string& text, const OrderedJson& before,
                         const OrderedJson& after) {
  JsonTextEditor editor(text);
  editor.EditValue(JsonSourceMap::FromText(text), before, after);
  return std::move(editor).Finish();
}

OrderedJson& FindOrAppendItem(OrderedJson& list, const char* key,
                              const std::string& name, bool ignore_case) {
  for (OrderedJson& item : std::views::reverse(list)) {
    const std::string item_name = item.value(key, "");
    if (ignore_case ? absl::EqualsIgnoreCase(item_name, name)
                    : item_name == name)
      return item;
  }
  list.push_back({{key, name}});
  return list.back();
}

}  // namespace postern::cli
