// Other libraries' tensors, used in those libraries' own streams. This is DLPack's C exchange API, which PyTorch has.
#pragma once

#include "python/src/bindings.hpp"
// After Python.h.
#include "tensor/src/array/dlpack_abi.hpp"

namespace giz::python {

struct ExchangeApi;

/// A tensor whose memory stays valid for the work that is queued in its library's present stream.
class ForeignTensor {
 public:
  /// Nothing if the object's library lacks the API. The object must outlive the result.
  [[nodiscard]] static std::optional<ForeignTensor> of(nb::handle object);

  [[nodiscard]] bool is_on_host() const { return view_.device.device_type == kDLCPU; }
  [[nodiscard]] bool is_dense() const;
  [[nodiscard]] Gpu gpu() const;
  /// The stream that its library now works in, as DLPack numbers it.
  [[nodiscard]] std::uint64_t stream() const;
  /// Calls `work`, with the GIL, so that what it queues goes to that stream, or to the graph that this is being
  /// captured into. True in that second case.
  bool in_its_stream(detail::Callback<void()> work) const;

  /// On a GPU the array does not keep the memory, which its library can so reuse at once, as after its own work.
  [[nodiscard]] Array array() const;
  /// The elements of a dense tensor on a GPU. Memory that the thread has seen lately costs no driver call.
  [[nodiscard]] std::pair<Buffer, DType> elements() const;
  /// An array of ours as a tensor of this one's library, for work in `stream`.
  [[nodiscard]] nb::object like_it(const Array& array, std::optional<std::int64_t> stream) const;

 private:
  ForeignTensor(nb::handle object, const ExchangeApi& api) : object_(object), api_(&api) {}

  nb::handle object_;
  const ExchangeApi* api_;
  DLTensor view_ = {};
};

}  // namespace giz::python
