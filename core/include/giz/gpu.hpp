// The runtime: find a device, hold its memory, and run kernels on it.
#pragma once

#include <giz/gpu/gpu.hpp>
#include <giz/gpu/handles.hpp>
#include <giz/gpu/open.hpp>
#include <giz/gpu/queue.hpp>
#include <giz/kernel.hpp>
