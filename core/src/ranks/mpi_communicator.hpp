// Collectives for any device, through the host's memory and MPI.
#pragma once

#include "core/src/device/backend.hpp"
#include "core/src/ranks/mpi_library.hpp"

namespace giz::core {

/// Its `run` waits for the queue and for the other ranks. Every wait fails after `timeout` nanoseconds.
[[nodiscard]] Owned<plugin::Communicator> join_through_mpi(MpiLibrary& mpi, Backend& backend, const Job& job,
                                                           std::int64_t timeout);

}  // namespace giz::core
