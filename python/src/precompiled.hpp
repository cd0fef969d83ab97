// The other projects' headers that the bindings need.
#pragma once

// Python.h must come before the standard headers.
#include <nanobind/nanobind.h>
// The conversions of standard types are here for all sources, since each must see the same ones.
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include "cmake/precompiled.hpp"
