// The interface between the core and a device plugin. It is header-only: a plugin links nothing of ours.
//
// A plugin may be built with another compiler and standard library than the core. So only plain data crosses, no
// exception does, and each side frees its own memory. What is optional is offered through `query`.
#pragma once

#include <giz/ir/program.hpp>
#include <giz/ir/target_info.hpp>
#include <giz/plugin/collectives.hpp>
#include <giz/plugin/device.hpp>
#include <giz/plugin/entry.hpp>
#include <giz/plugin/extensions.hpp>
#include <giz/plugin/queues.hpp>
#include <giz/plugin/status.hpp>
#include <giz/version.hpp>
