#ifndef POSTERN_POLICY_SERVICE_REDACTION_SECRET_MARKER_H_
#define POSTERN_POLICY_SERVICE_REDACTION_SECRET_MARKER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "policy-service/redaction/payload_names.h"
#include "policy-service/redaction/secret_index.h"
#include "policy-service/sql/parser/parse_tree.h"

namespace postern::policy {

// Maps a token's offset to its replacement text. The text is empty for a number
// or bit string, whose source text must be hashed.
using TokenReplacements = std::map<size_t, std::string>;

// Classifies the expressions of one SQL text and records the replacement of
// each secret token. Maintains two sets of column names, which only grow:
// secret names hold a secret, and source names flow into a secret column.
class SecretMarker {
 public:
  // `hash_key` and `sql` must outlive this object.
  SecretMarker(const std::string& hash_key, absl::string_view sql,
               PayloadNames names);

  size_t CountNames() const;
  // Decrements the step budget. Returns false once it is exhausted.
  bool ConsumeStep(absl::string_view key, tree::Element node);
  bool IsSecretOrSource(absl::string_view name) const;
  // `target` is a ResTarget that a write assigns to.
  bool IsSecretTarget(tree::Value target) const;
  // Returns true if a string constant in `node` names a secret key.
  bool HasSecretKeyConstant(tree::Element node) const;
  bool HasSecret(absl::string_view key, tree::Element node);
  // Records that the value of `node` is a secret.
  void MarkSecret(absl::string_view key, tree::Element node);
  void MarkAllSecret(const std::vector<tree::Element>& values);
  // Any of `values` may be a value of the column with any of `names`.
  void MarkOutputColumn(const std::vector<absl::string_view>& names,
                        const std::vector<tree::Element>& values,
                        bool is_source);
  // `aliases` rename the columns of a relation, a WITH query or a join.
  void MarkColumnAliases(const std::vector<absl::string_view>& aliases);
  // Redacts the secret keys in the text or JSON of `constant`.
  void RedactConstant(tree::Element constant);
  bool IsSource(absl::string_view name) const {
    return source_names_.contains(name);
  }
  bool HasSources() const { return !source_names_.empty(); }

  // Returns nullopt if the step budget is exhausted.
  std::optional<TokenReplacements> TakeReplacements() &&;

 private:
  bool IsSecret(absl::string_view name) const;
  bool IsWholeRow(absl::string_view name) const;
  auto GetKeyPredicate() const {
    return [this](absl::string_view name) { return IsSecret(name); };
  }
  // `path` is a list of field selections and subscripts.
  bool IsSecretPath(tree::Value path) const;
  // Returns true if `node` reads a secret JSON key, such as doc->>'password'.
  bool IsSecretKeyAccess(absl::string_view key, tree::Element node) const;
  // Returns true if `node` is secret regardless of its operands.
  bool IsSecretNode(absl::string_view key, tree::Element node) const;
  void MarkConstant(tree::Element constant);
  void MarkColumn(tree::Element reference);

  const std::string& hash_key_;
  const absl::string_view sql_;
  const PayloadNames names_;
  SecretIndex::NameSet secret_names_;
  // "*" matches every column of every subquery and WITH query.
  SecretIndex::NameSet source_names_;
  int64_t remaining_steps_;
  TokenReplacements replacements_;
};

}  // namespace postern::policy

#endif  // POSTERN_POLICY_SERVICE_REDACTION_SECRET_MARKER_H_
