#include "common/json/json_text.h"

#include <array>
#include <utility>

#include "absl/strings/str_cat.h"

namespace postern {
namespace {

// For each byte, the letter after the backslash; zero if it needs no escape.
constexpr std::array<char, 256> kEscapes = [] {
  std::array<char, 256> escapes{};
  for (int c = 0; c < ' '; ++c) escapes[c] = 'u';
  escapes['"'] = '"';
  escapes['\\'] = '\\';
  escapes['\n'] = 'n';
  escapes['\r'] = 'r';
  escapes['\t'] = 't';
  return escapes;
}();

}  // namespace

void AppendJsonEscaped(absl::string_view text, std::string& out) {
  const char* run_start = text.data();
  for (const char& c : text) {
    const char escape = kEscapes[static_cast<unsigned char>(c)];
    if (escape == 0) continue;
    out.append(run_start, &c - run_start);
    run_start = &c + 1;
    out += '\\';
    out += escape;
    if (escape == 'u') absl::StrAppend(&out, absl::Hex(c, absl::kZeroPad4));
  }
  out.append(run_start, text.data() + text.size() - run_start);
}

std::string EscapeJson(absl::string_view text) {
  std::string out;
  AppendJsonEscaped(text, out);
  return out;
}

void AppendJsonString(absl::string_view text, std::string& out) {
  out += '"';
  AppendJsonEscaped(text, out);
  out += '"';
}

std::string ToJsonString(absl::string_view text) {
  std::string out;
  AppendJsonString(text, out);
  return out;
}

JsonObjectWriter& JsonObjectWriter::AddRaw(absl::string_view key,
                                           absl::string_view json) {
  AppendKey(key);
  json_.append(json.data(), json.size());
  return *this;
}

JsonObjectWriter& JsonObjectWriter::AddString(absl::string_view key,
                                              absl::string_view text) {
  AppendKey(key);
  AppendJsonString(text, json_);
  return *this;
}

JsonObjectWriter& JsonObjectWriter::AddOptionalString(absl::string_view key,
                                                      absl::string_view text) {
  return text.empty() ? *this : AddString(key, text);
}

JsonObjectWriter& JsonObjectWriter::AddNumber(absl::string_view key,
                                              int64_t number) {
  return AddRaw(key, absl::AlphaNum(number).Piece());
}

JsonObjectWriter& JsonObjectWriter::AddBool(absl::string_view key, bool value) {
  return AddRaw(key, value ? "true" : "false");
}

std::string JsonObjectWriter::Finish() {
  json_ += '}';
  return std::move(json_);
}

void JsonObjectWriter::AppendKey(absl::string_view key) {
  absl::StrAppend(&json_, json_.size() == 1 ? "\"" : ",\"", key, "\":");
}

}  // namespace postern
