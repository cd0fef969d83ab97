#include "core/src/system/process.hpp"

#include "codegen/src/support/windows/processors.hpp"
#include "codegen/src/support/windows/win32.hpp"

namespace giz::core {

void call_in_forked_child(void (* /*handler*/)()) {}

// mingw-w64 frees a thread_local object before it runs its destructor, so this takes a fiber's slot.
void call_at_thread_end(void (*handler)(ThreadId), ThreadId thread) {
  static void (*const kept)(ThreadId) = handler;
  static const DWORD slot = [] {
    static_cast<void>(win32::module_holding(&kept));  // The callback must stay loaded.
    return FlsAlloc([](void* value) {
      if (!is_last_thread()) kept(reinterpret_cast<std::uintptr_t>(value));
    });
  }();
  FlsSetValue(slot, reinterpret_cast<void*>(thread));
}

bool is_last_thread() {
  void* const is_shutting_down = win32::symbol_in(GetModuleHandleW(L"ntdll.dll"), "RtlDllShutdownInProgress");
  return is_shutting_down != nullptr && reinterpret_cast<BOOLEAN (*)()>(is_shutting_down)() != 0;
}

bool errors_go_to_terminal() {
  const HANDLE console = GetStdHandle(STD_ERROR_HANDLE);
  DWORD mode = 0;
  return GetConsoleMode(console, &mode) != 0 && SetConsoleMode(console, mode | ENABLE_VIRTUAL_TERMINAL_PROCESSING) != 0;
}

int usable_processors() { return win32::usable_processors(); }

}  // namespace giz::core
