#include "core/src/system/windows/access.hpp"

#include <aclapi.h>
#include <sddl.h>

#include <algorithm>
#include <memory>

#include "codegen/src/support/fail.hpp"

namespace giz::core {
namespace {

struct FreeLocal {
  void operator()(void* memory) const { LocalFree(memory); }
};
using LocalMemory = std::unique_ptr<void, FreeLocal>;

/// As text, such as S-1-5-18. Empty if there is none.
std::wstring name_of_account(PSID account) {
  wchar_t* text = nullptr;
  if (account == nullptr || ConvertSidToStringSidW(account, &text) == 0) return {};
  const LocalMemory owner(text);
  return text;
}

std::wstring this_account() {
  HANDLE opened = INVALID_HANDLE_VALUE;
  if (OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &opened) == 0) return {};
  const Descriptor token(opened);
  struct {
    TOKEN_USER user;
    std::byte room[SECURITY_MAX_SID_SIZE];
  } answer = {};
  DWORD bytes = 0;
  GetTokenInformation(token.get(), TokenUser, &answer, sizeof answer, &bytes);
  return name_of_account(answer.user.User.Sid);
}

bool is_trusted(PSID account, const std::wstring& user) {
  // The system, the administrators, and two that stand for the owner.
  constexpr std::wstring_view always[] = {L"S-1-5-18", L"S-1-5-32-544", L"S-1-3-0", L"S-1-3-4"};
  constexpr std::wstring_view sandboxes = L"S-1-15-";  // Their rights count only where their user has them too.
  const std::wstring name = name_of_account(account);
  return !name.empty() && (name == user || name.starts_with(sandboxes) || std::ranges::count(always, name) != 0);
}

bool lets_others_write(ACL& list, const std::wstring& user) {
  constexpr ACCESS_MASK writing =
      FILE_WRITE_DATA | FILE_APPEND_DATA | FILE_DELETE_CHILD | WRITE_DAC | WRITE_OWNER | GENERIC_WRITE | GENERIC_ALL;
  void* row = nullptr;
  for (DWORD at = 0; at < list.AceCount && GetAce(&list, at, &row) != 0; ++at) {
    auto& entry = *static_cast<ACCESS_ALLOWED_ACE*>(row);
    const bool grants =
        entry.Header.AceType == ACCESS_ALLOWED_ACE_TYPE || entry.Header.AceType == ACCESS_ALLOWED_CALLBACK_ACE_TYPE;
    const bool applies = (entry.Header.AceFlags & INHERIT_ONLY_ACE) == 0;
    if (grants && applies && (entry.Mask & writing) != 0 && !is_trusted(&entry.SidStart, user)) return true;
  }
  return false;
}

}  // namespace

Access Access::like(const fs::path& file) {
  const std::wstring name = win32::system_name(file);
  DWORD bytes = 0;
  GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION, nullptr, 0, &bytes);
  Access access;
  access.descriptor_.resize(bytes);
  const bool has_list = bytes > 0 && GetFileSecurityW(name.c_str(), DACL_SECURITY_INFORMATION,
                                                      access.descriptor_.data(), bytes, &bytes) != 0;
  return has_list ? access : Access();
}

Access Access::of_this_user(const fs::path& folder) {
  const std::wstring text = L"D:P(A;OICI;FA;;;SY)(A;OICI;FA;;;BA)(A;OICI;FA;;;" + this_account() + L")";
  void* made = nullptr;
  ULONG bytes = 0;
  if (ConvertStringSecurityDescriptorToSecurityDescriptorW(text.c_str(), SDDL_REVISION_1, &made, &bytes) == 0)
    throw_last("create", folder);
  const LocalMemory owner(made);
  Access access;
  access.descriptor_.assign(static_cast<std::byte*>(made), static_cast<std::byte*>(made) + bytes);
  return access;
}

SECURITY_ATTRIBUTES Access::attributes() {
  return {sizeof(SECURITY_ATTRIBUTES), descriptor_.empty() ? nullptr : descriptor_.data(), FALSE};
}

void require_private(HANDLE file, const fs::path& path) {
  PSID owner = nullptr;
  ACL* list = nullptr;
  void* descriptor = nullptr;
  if (const DWORD error = GetSecurityInfo(file, SE_FILE_OBJECT, OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION,
                                          &owner, nullptr, &list, nullptr, &descriptor))
    throw_system("read", path, win32::error_of(error));
  const LocalMemory held(descriptor);
  const std::wstring user = this_account();
  // With no list, as on FAT, everyone may do anything.
  if (!is_trusted(owner, user) || list == nullptr || lets_others_write(*list, user))
    throw_error(GpuError::Kind::file, "other users can write to {}", path.string());
}

}  // namespace giz::core
