// The interface between the core and a device plugin. It is header-only: a plugin links nothing of ours.
//
// A plugin may be built with another compiler and standard library than the core. So only plain data crosses, no
// exception does, and each side frees its own memory. Classes are frozen once released, and grow through `query`.
// A struct that starts with its size grows at its end: read a later field only if `size` covers it. The others are
// frozen.
#pragma once

#include <giz/ir/program.hpp>
#include <giz/ir/target_info.hpp>
#include <giz/plugin/device.hpp>
#include <giz/plugin/entry.hpp>
#include <giz/plugin/extensions.hpp>
#include <giz/plugin/status.hpp>
#include <giz/version.hpp>
