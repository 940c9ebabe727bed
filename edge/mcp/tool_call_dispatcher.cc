#include "edge/mcp/tool_call_dispatcher.h"

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/string_view.h"
#include "common/crypto/crypto.h"
#include "common/json/json.h"
#include "common/json/json_text.h"
#include "edge/call/messages.h"
#include "edge/mcp/json_rpc.h"
#include "edge/mcp/protocol.h"
#include "edge/mcp/response_writer.h"
#include "edge/pipeline/pipeline.h"

namespace postern::edge {
namespace {

constexpr size_t kPromptIdBytes = 16;

CallRequest ParseCallRequest(Request& request, const RequestContext& context) {
  const Json& params = request.params;
  const Json& arguments = GetMemberOrNull(params, "arguments");
  const absl::string_view trace_parent = GetTraceParent(params, context);
  CallRequest call{.sealed_cursor = std::string(
                       GetStringOrEmpty(GetMemberOrNull(arguments, "after"))),
                   .client = std::move(request.client),
                   .trace_id = ExtractTraceId(trace_parent),
                   .trace_parent = SanitizeTraceParent(trace_parent)};
  *call.call.mutable_caller() = context.caller;
  call.call.set_tool(
      std::string(GetStringOrEmpty(GetMemberOrNull(params, "name"))));
  call.call.set_arguments_json(arguments.is_null() ? "{}"
                                                   : DumpJson(arguments));
  call.call.set_transport(context.is_http ? "http" : "stdio");
  if (request.supports_elicitation) {
    call.elicitation_mode = request.is_modern ? ElicitationMode::kByRetry
                                              : ElicitationMode::kDuringCall;
  }
  if (const Json& state = GetMemberOrNull(params, "requestState");
      request.is_modern && !state.is_null()) {
    call.approval_state = std::string(GetStringOrEmpty(state));
    const Json& response = GetMemberOrNull(
        GetMemberOrNull(params, "inputResponses"), kApprovalKey);
    if (!response.is_null())
      call.approval_response = ParseApprovalResponse(response);
  }
  return call;
}

}  // namespace

struct ToolCallDispatcher::InFlightCall {
  std::shared_ptr<ResponseWriter> writer;
  std::string id;
  std::optional<std::string> session_id;
  bool is_modern = false;
  std::weak_ptr<CallStateMachine> call;
  std::string prompt_id;  // Empty until a prompt is sent.
  bool is_cancelled_by_client = false;
  bool is_disconnected = false;

  void Cancel() {
    is_cancelled_by_client = true;
    if (const auto pipeline_call = call.lock()) pipeline_call->Cancel();
  }

  void OnApprovalResponse(ApprovalResponse response) const {
    if (const auto pipeline_call = call.lock())
      pipeline_call->OnApprovalResponse(response);
  }
};

void ToolCallDispatcher::Start(Request request, const RequestContext& context,
                               const std::shared_ptr<ResponseWriter>& writer) {
  const Json& arguments = GetMemberOrNull(request.params, "arguments");
  if (!GetMemberOrNull(request.params, "name").is_string() ||
      !(arguments.is_null() || arguments.is_object())) {
    return writer->Finish(MakeErrorReply(
        200, request.id, ErrorCode::kInvalidParams,
        "tools/call takes a string \"name\" and an object \"arguments\"."));
  }
  const auto call_state = std::make_shared<InFlightCall>(
      writer, request.id, request.session_id, request.is_modern);
  if (call_state->session_id.has_value())
    calls_[{*call_state->session_id, call_state->id}] = call_state;
  CallRequest call = ParseCallRequest(request, context);
  if (call.elicitation_mode == ElicitationMode::kDuringCall) {
    call.send_prompt = [this, call_state](const std::string& prompt) {
      SendApprovalPrompt(call_state, prompt);
    };
  }
  call_state->call = pipeline_.Start(
      std::move(call), [this, call_state](const CallReply& reply) {
        Finish(*call_state, reply);
      });
  writer->OnDisconnect([weak_state = std::weak_ptr(call_state)] {
    const std::shared_ptr<InFlightCall> locked_state = weak_state.lock();
    if (locked_state == nullptr) return;
    locked_state->is_disconnected = true;
    // In legacy protocol versions, a disconnect cancels only the approval
    // prompt, not the call.
    locked_state->is_modern
        ? locked_state->Cancel()
        : locked_state->OnApprovalResponse(ApprovalResponse::kCancelled);
  });
}

bool ToolCallDispatcher::Cancel(const std::string& session_id,
                                const std::string& id) {
  const auto it = calls_.find(Key(session_id, id));
  if (it == calls_.end()) return false;
  it->second->Cancel();
  return true;
}

bool ToolCallDispatcher::OnApprovalResponse(const std::string& session_id,
                                            const std::string& id,
                                            ApprovalResponse response) {
  const auto prompt = pending_prompts_.extract(Key(session_id, id));
  if (!prompt.empty()) prompt.mapped()->OnApprovalResponse(response);
  return !prompt.empty();
}

void ToolCallDispatcher::CancelApprovalPrompts() {
  is_prompting_enabled_ = false;
  for (const auto& [key, call_state] : pending_prompts_)
    call_state->OnApprovalResponse(ApprovalResponse::kCancelled);
}

void ToolCallDispatcher::SendApprovalPrompt(
    const std::shared_ptr<InFlightCall>& call_state,
    const std::string& prompt) {
  if (!is_prompting_enabled_ || call_state->is_disconnected)
    return call_state->OnApprovalResponse(ApprovalResponse::kCancelled);
  call_state->prompt_id = ToJsonString(GenerateRandomHex(kPromptIdBytes));
  pending_prompts_[{call_state->session_id.value_or(""),
                    call_state->prompt_id}] = call_state;
  JsonObjectWriter request = StartMessage(call_state->prompt_id);
  AddElicitationMembers(EscapeJson(prompt), request);
  call_state->writer->Send(request.Finish());
}

void ToolCallDispatcher::Finish(InFlightCall& call_state,
                                const CallReply& reply) {
  if (call_state.session_id.has_value()) {
    calls_.erase(Key(*call_state.session_id, call_state.id));
    // Notifies the client to dismiss a pending approval prompt.
    if (!call_state.prompt_id.empty() &&
        pending_prompts_.erase(
            Key(*call_state.session_id, call_state.prompt_id)) > 0) {
      call_state.writer->Send(BuildCancellationMessage(call_state.prompt_id));
    }
  }
  call_state.writer->Finish(
      call_state.is_cancelled_by_client
          ? Reply()
          : MakeToolCallReply(call_state.id, call_state.is_modern, reply));
}

}  // namespace postern::edge
