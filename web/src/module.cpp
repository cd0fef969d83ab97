// The one function under the JavaScript module. Requests and answers are JSON, and elements go beside them as bytes.
#include "codegen/src/support/fail.hpp"
#include "web/src/operations.hpp"

namespace giz::web {
namespace {

/// Each open device has an instance of the whole program, and so of this.
class Session {
 public:
  Json answer(const Json& request, std::span<const std::byte> bytes) {
    const std::string call = request.at("call");
    downloaded_ = Tensor();
    if (call == "open") return open(request);
    if (call == "download") return download(arrays_.at(request.at("array")));
    if (call == "upload") {
      const Tensor given(dtype_from(request.at("dtype")), Shape(integers_from(request.at("shape"))),
                         {bytes.begin(), bytes.end()});
      arrays_[request.at("array")] = given.on(gpu_);
    } else if (call == "dispose") {
      arrays_.erase(request.at("array").get<std::int64_t>());
    } else if (call == "sync") {
      gpu_.sync();
    } else if (call == "close") {
      *this = Session();
    } else {
      Array result = apply(call, request.at("arguments"), arrays_);
      arrays_[request.at("array")] = std::move(result);
    }
    return Json::object();
  }

 private:
  Json open(const Json& request) {
    Options options = {.device = "webgpu", .cache = "off"};
    for (const auto& [key, value] : request.at("settings").items()) options.plugin["webgpu." + key] = value;
    gpu_ = open_or_cpu(options);
    return {{"name", gpu_.name()}};
  }

  /// JavaScript has no typed arrays for all of the narrow floats.
  Json download(const Array& array) {
    downloaded_ = array.to_tensor();
    if (is_float(array.dtype())) downloaded_ = downloaded_.cast(DType::f32);
    const Shape shape = array.shape();
    return {{"dtype", name_of(array.dtype())},
            {"shape", std::vector<std::int64_t>(shape.begin(), shape.end())},
            {"address", reinterpret_cast<std::uintptr_t>(downloaded_.bytes().data())},
            {"bytes", downloaded_.bytes().size()}};
  }

  Gpu gpu_;
  Arrays arrays_;
  /// It lasts until the next call.
  Tensor downloaded_;
};

std::string_view word_for(GpuError::Kind kind) {
  using enum GpuError::Kind;
  switch (kind) {
    case usage: return "usage";
    case unavailable: return "unavailable";
    case memory: return "memory";
    case fault: return "fault";
    default: return "driver";
  }
}

Json answer_or_error(const char* request, std::span<const std::byte> bytes) {
  static Session session;
  try {
    return session.answer(Json::parse(request), bytes);
  } catch (const GpuError& error) {
    return {{"error", error.what()}, {"kind", word_for(error.kind())}};
  } catch (const std::bad_alloc&) {
    return {{"error", "the page has no more memory"}, {"kind", "memory"}};
  } catch (const std::exception& error) {
    return {{"error", error.what()}, {"kind", "usage"}};
  }
}

}  // namespace
}  // namespace giz::web

/// The answer lasts until the next call.
extern "C" const char* giz_call(const char* request, const std::byte* bytes, std::size_t count) {
  using giz::web::Json;
  static std::string answer;
  answer = giz::web::answer_or_error(request, {bytes, count}).dump(-1, ' ', false, Json::error_handler_t::replace);
  return answer.c_str();
}
