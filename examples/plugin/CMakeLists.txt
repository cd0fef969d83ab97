cmake_minimum_required(VERSION 3.25)
project(giz_example_plugin LANGUAGES CXX)

find_package(gizgpu REQUIRED COMPONENTS plugin)

# Makes libgiz_plugin_example.so, which GIZLANG_DEVICE=example selects.
giz_add_plugin(example entry.cpp)
