#ifndef POSTERN_EDGE_APPROVAL_APPROVAL_PROMPT_H_
#define POSTERN_EDGE_APPROVAL_APPROVAL_PROMPT_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "common/results/failure.h"
#include "proto/policy/v1/policy.pb.h"

namespace postern::edge {

// An approval prompt with its row counts filled in.
struct RenderedPrompt {
  // The prompt text that precedes the request text.
  std::string prefix;
  // Maximum number of rows that the approved write may change.
  uint64_t approved_rows = 0;
  // Set if the write would be rolled back, in which case no approval is
  // requested.
  std::optional<Failure> failure;
};

// Renders `prompt`. `counts` is the result of its row count plan, or empty if
// there is no such plan or it failed. Strings are escaped so that they cannot
// spoof the gateway's own lines.
RenderedPrompt RenderApprovalPrompt(const policy::v1::ApprovalPrompt& prompt,
                                    absl::Span<const uint64_t> counts);

// Returns the last section of a prompt: `sql`, or `arguments_json` if `sql` is
// empty.
std::string FormatPromptRequest(absl::string_view sql,
                                absl::string_view arguments_json);

}  // namespace postern::edge

#endif  // POSTERN_EDGE_APPROVAL_APPROVAL_PROMPT_H_
