#ifndef POSTERN_EDGE_CALL_MESSAGES_H_
#define POSTERN_EDGE_CALL_MESSAGES_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/functional/any_invocable.h"
#include "proto/policy/v1/policy.pb.h"

// Protocol-independent types for a tool call and its reply.
namespace postern::edge {

enum class ApprovalResponse : uint8_t { kApproved, kDeclined, kCancelled };

// How the client can show an approval prompt to the user.
enum class ElicitationMode : uint8_t {
  kUnsupported,
  kDuringCall,  // The call stays in flight until the response.
  kByRetry,     // The reply is the prompt; a retry has the response.
};

struct CallRequest {
  policy::v1::Call call;  // `cursor` is unset.
  std::string sealed_cursor;
  std::string client;
  std::string trace_id;
  std::string trace_parent;
  ElicitationMode elicitation_mode = ElicitationMode::kUnsupported;
  // For kDuringCall: sends the approval prompt. Pass the response to
  // CallStateMachine::OnApprovalResponse().
  absl::AnyInvocable<void(const std::string& prompt)> send_prompt;
  // For kByRetry: the state and response sent with the retried call.
  std::optional<std::string> approval_state;
  std::optional<ApprovalResponse> approval_response;
};

struct CallReply {
  enum class Kind : uint8_t {
    kSuccess,
    kFailure,
    kUnknownTool,
    // The call needs a prompt, but the mode is kUnsupported.
    kElicitationUnsupported,
    kApprovalPrompt,
  };

  Kind kind = Kind::kSuccess;
  // The result, error or approval prompt, JSON-escaped without enclosing
  // quotes.
  std::string escaped_text;
  std::string structured_json;  // May be empty.
  std::string approval_state;   // For kApprovalPrompt.
};

}  // namespace postern::edge

#endif  // POSTERN_EDGE_CALL_MESSAGES_H_
