#include "core/src/system/identity.hpp"

#include "codegen/src/support/text.hpp"
#include "codegen/src/support/windows/win32.hpp"

namespace giz::core {

// GetVersionEx tells a program only of the versions that its manifest names.
std::string system_version() {
  using GetVersion = LONG WINAPI(OSVERSIONINFOW*);
  OSVERSIONINFOW version = {};
  version.dwOSVersionInfoSize = sizeof version;
  if (void* const call = win32::symbol_in(GetModuleHandleW(L"ntdll.dll"), "RtlGetVersion"))
    reinterpret_cast<GetVersion*>(call)(&version);
  return formatted("Windows {}.{}.{}", version.dwMajorVersion, version.dwMinorVersion, version.dwBuildNumber);
}

std::string host_name() { return win32::variable("COMPUTERNAME"); }

}  // namespace giz::core
