#include "policy-service/sql/resolver/traversal/column_reference.h"

#include <utility>
#include <vector>

#include "policy-service/sql/parser/parse_tree.h"

namespace postern::policy {
namespace {

using tree::Element;
using tree::GetElements;
using tree::GetStringView;

}  // namespace

ColumnReference::ColumnReference(tree::Value node)
    : location(tree::GetLocation(node)) {
  const std::vector<Element> fields = GetElements(node["fields"]);
  part_count = fields.size();
  for (const Element field : fields)
    schema = std::exchange(
        qualifier, std::exchange(name, GetStringView(field["String"]["sval"])));
}

}  // namespace postern::policy
