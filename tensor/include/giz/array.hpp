// Arrays on any device: views, elementwise operations, fusion, products and files.
#pragma once

#include <giz/array/array.hpp>
#include <giz/array/attention.hpp>
#include <giz/array/contraction.hpp>
#include <giz/array/convolution.hpp>
#include <giz/array/creation.hpp>
#include <giz/array/dlpack.hpp>
#include <giz/array/elementwise.hpp>
#include <giz/array/files.hpp>
#include <giz/array/fused.hpp>
#include <giz/array/gguf.hpp>
#include <giz/array/group.hpp>
#include <giz/array/indexing.hpp>
#include <giz/array/layers.hpp>
#include <giz/array/linear.hpp>
#include <giz/array/manipulation.hpp>
#include <giz/array/packed_files.hpp>
#include <giz/array/quantized.hpp>
#include <giz/array/resampling.hpp>
#include <giz/array/sampling.hpp>
#include <giz/array/scaled.hpp>
#include <giz/array/searching.hpp>
#include <giz/array/shape.hpp>
#include <giz/array/statistics.hpp>
#include <giz/array/tensor.hpp>
#include <giz/gpu.hpp>
