// The kernel language: write a kernel once, in C++, and run it on any device.
#pragma once

#include <giz/dim3.hpp>
#include <giz/dtype.hpp>
#include <giz/error.hpp>
#include <giz/kernel/async.hpp>
#include <giz/kernel/builder.hpp>
#include <giz/kernel/math.hpp>
#include <giz/kernel/memory.hpp>
#include <giz/kernel/tile.hpp>
#include <giz/kernel/value.hpp>
#include <giz/list.hpp>
#include <giz/memory_order.hpp>
#include <giz/scalar.hpp>
#include <giz/target.hpp>
#include <giz/version.hpp>
