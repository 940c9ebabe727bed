#include "executor-service/catalog/view_targets.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <set>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/string_view.h"

namespace postern::executor {
namespace {

// The values of RangeTblEntry.rtekind.
constexpr int kRelationEntry = 0;
constexpr int kSubqueryEntry = 1;
constexpr int kCteEntry = 6;

// One node of a pg_node_tree, such as "{VAR :varno 1 :varattno 2}".
struct Node {
  struct Field {
    absl::string_view key;
    absl::string_view scalar;  // The first token, if any.
    std::vector<Node> nodes;
  };

  const Field& GetField(absl::string_view key) const {
    static const auto& kEmptyField = *new Field();
    const auto it = std::ranges::find(fields, key, &Field::key);
    return it == fields.end() ? kEmptyField : *it;
  }

  int64_t GetInteger(absl::string_view key) const {
    int64_t value = 0;
    return absl::SimpleAtoi(GetField(key).scalar, &value) ? value : 0;
  }

  absl::string_view type;
  std::vector<Field> fields;
};

// Consumes and returns the next brace or token; empty at the end of `text`.
absl::string_view ConsumeToken(absl::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" ()"), text.size()));
  size_t length = 0;
  while (length < text.size() && !absl::StrContains(" (){}", text[length]))
    length += text[length] == '\\' ? 2 : 1;
  const absl::string_view token = text.substr(0, std::max<size_t>(length, 1));
  text.remove_prefix(token.size());
  return token;
}

// `text` starts after the opening brace.
Node ConsumeNode(absl::string_view& text) {
  Node node{ConsumeToken(text)};
  for (absl::string_view token = ConsumeToken(text);
       !token.empty() && token != "}"; token = ConsumeToken(text)) {
    if (token.front() == ':' || node.fields.empty()) {
      node.fields.push_back({token});
    } else if (token == "{") {
      node.fields.back().nodes.push_back(ConsumeNode(text));
    } else if (node.fields.back().scalar.empty()) {
      node.fields.back().scalar = token;
    }
  }
  return node;
}

// A query and its enclosing scope.
struct Scope {
  const Scope& GetOuter(int64_t levels) const {
    return levels == 0 || outer == nullptr ? *this
                                           : outer->GetOuter(levels - 1);
  }

  const Node& query;
  const Scope* outer;
};

// Collects the table columns that one output of a query uses.
class SourceCollector {
 public:
  // Adds the sources of output `column_number` of `scope.query`, or of all
  // outputs for kWholeRow.
  void AddOutput(const Scope& scope, int64_t column_number) {
    const Node& query = scope.query;
    if (!query.GetField(":setOperations").nodes.empty()) {
      for (const Node& entry : query.GetField(":rtable").nodes) {
        if (entry.GetInteger(":rtekind") == kSubqueryEntry)
          AddEntry(entry, scope, column_number);
      }
      return;
    }
    for (const Node& target : query.GetField(":targetList").nodes) {
      if (column_number == kWholeRow ||
          target.GetInteger(":resno") == column_number)
        AddExpression(target, scope);
    }
  }

  std::set<std::pair<uint32_t, int>> TakeSources() && {
    return std::move(sources_);
  }

 private:
  void AddExpression(const Node& node, const Scope& scope) {
    if (node.type == "VAR") {
      const Scope& owner_scope =
          scope.GetOuter(node.GetInteger(":varlevelsup"));
      const std::vector<Node>& entries =
          owner_scope.query.GetField(":rtable").nodes;
      if (const size_t index = node.GetInteger(":varno") - 1;
          index < entries.size())
        AddEntry(entries[index], owner_scope, node.GetInteger(":varattno"));
      return;
    }
    // The conditions of a subquery in an expression also affect the
    // expression's value.
    const Scope inner_scope{node, &scope};
    for (const Node::Field& field : node.fields) {
      for (const Node& child : field.nodes)
        AddExpression(child, node.type == "QUERY" ? inner_scope : scope);
    }
  }

  // Adds the sources of column `column_number` of `entry`, a range table entry
  // of `scope.query`.
  void AddEntry(const Node& entry, const Scope& scope, int64_t column_number) {
    if (!visited_.emplace(&entry, column_number).second) return;
    const int64_t kind = entry.GetInteger(":rtekind");
    if (kind == kRelationEntry) {
      sources_.emplace(entry.GetInteger(":relid"), column_number);
    } else if (kind == kSubqueryEntry) {
      for (const Node& query : entry.GetField(":subquery").nodes)
        AddOutput({query, &scope}, column_number);
    } else if (kind == kCteEntry) {
      const Scope& owner_scope =
          scope.GetOuter(entry.GetInteger(":ctelevelsup"));
      for (const Node& cte : owner_scope.query.GetField(":cteList").nodes) {
        if (cte.GetField(":ctename").scalar !=
            entry.GetField(":ctename").scalar)
          continue;
        for (const Node& query : cte.GetField(":ctequery").nodes)
          AddOutput({query, &owner_scope}, column_number);
      }
    } else {
      // For a join, function or VALUES list, every expression is a source.
      AddExpression(entry, scope);
    }
  }

  std::set<std::pair<const Node*, int64_t>> visited_;
  std::set<std::pair<uint32_t, int>> sources_;
};

}  // namespace

std::vector<ViewTarget> ParseViewTargets(absl::string_view query_tree) {
  ConsumeToken(query_tree);  // The opening brace.
  const Node query = ConsumeNode(query_tree);
  std::vector<ViewTarget> targets;
  for (const Node& entry : query.GetField(":targetList").nodes) {
    ViewTarget& target = targets.emplace_back();
    target.column_number = static_cast<int>(entry.GetInteger(":resno"));
    const int64_t source_column = entry.GetInteger(":resorigcol");
    target.is_computed = source_column <= 0;
    if (target.is_computed) {
      SourceCollector collector;
      collector.AddOutput({query, nullptr}, target.column_number);
      target.sources = std::move(collector).TakeSources();
    } else {
      target.sources.emplace(entry.GetInteger(":resorigtbl"), source_column);
    }
  }
  return targets;
}

}  // namespace postern::executor
