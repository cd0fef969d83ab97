// The part of comgr's binary interface that we use. A test holds it against AMD's header.
#pragma once

#include <cstddef>
#include <cstdint>

namespace giz::hip::comgr {

template <class Tag>
struct Handle {
  std::uint64_t bits = 0;
};
using Data = Handle<struct DataTag>;
using DataSet = Handle<struct DataSetTag>;
using ActionInfo = Handle<struct ActionInfoTag>;
using Node = Handle<struct NodeTag>;

enum class Result : int { success = 0, error = 1, invalid_argument = 2, out_of_resources = 3 };
enum class DataKind : int { log = 5, llvm_ir = 6, relocatable = 7, executable = 8 };
enum class Action : int {};

/// comgr 3 dropped some actions, and numbered the rest anew.
struct Actions {
  Action generate_code, link;
};
inline constexpr Actions actions_of_version_2 = {Action{6}, Action{9}}, actions_of_version_3 = {Action{4}, Action{7}};

}  // namespace giz::hip::comgr

// X(name after "amd_comgr_", parameters...). Each gives a comgr::Result.
#define GIZ_COMGR_CALLS(X)                                                            \
  X(create_data, comgr::DataKind, comgr::Data*)                                       \
  X(release_data, comgr::Data)                                                        \
  X(set_data, comgr::Data, std::size_t, const char*)                                  \
  X(set_data_name, comgr::Data, const char*)                                          \
  X(get_data, comgr::Data, std::size_t*, char*)                                       \
  X(create_data_set, comgr::DataSet*)                                                 \
  X(destroy_data_set, comgr::DataSet)                                                 \
  X(data_set_add, comgr::DataSet, comgr::Data)                                        \
  X(create_action_info, comgr::ActionInfo*)                                           \
  X(destroy_action_info, comgr::ActionInfo)                                           \
  X(action_info_set_isa_name, comgr::ActionInfo, const char*)                         \
  X(action_info_set_logging, comgr::ActionInfo, bool)                                 \
  X(action_info_set_option_list, comgr::ActionInfo, const char**, std::size_t)        \
  X(do_action, comgr::Action, comgr::ActionInfo, comgr::DataSet, comgr::DataSet)      \
  X(action_data_get_data, comgr::DataSet, comgr::DataKind, std::size_t, comgr::Data*) \
  X(get_data_metadata, comgr::Data, comgr::Node*)                                     \
  X(destroy_metadata, comgr::Node)                                                    \
  X(metadata_lookup, comgr::Node, const char*, comgr::Node*)                          \
  X(get_metadata_list_size, comgr::Node, std::size_t*)                                \
  X(index_list_metadata, comgr::Node, std::size_t, comgr::Node*)                      \
  X(get_metadata_string, comgr::Node, std::size_t*, char*)
