// The tile layer: a product kernel as a scheduler, two loaders, a mainloop and an epilogue, each chosen apart; and the
// parts of attention.
#pragma once

#include <giz/tile/block_format.hpp>
#include <giz/tile/divisor.hpp>
#include <giz/tile/epilogue.hpp>
#include <giz/tile/gemv.hpp>
#include <giz/tile/im2col.hpp>
#include <giz/tile/key_layout.hpp>
#include <giz/tile/loader.hpp>
#include <giz/tile/mainloop.hpp>
#include <giz/tile/matrix.hpp>
#include <giz/tile/online_softmax.hpp>
#include <giz/tile/pipeline.hpp>
#include <giz/tile/scales.hpp>
#include <giz/tile/scheduler.hpp>
#include <giz/tile/score_mod.hpp>
#include <giz/tile/simd.hpp>
#include <giz/tile/source.hpp>
#include <giz/tile/tiling.hpp>
#include <giz/tile/visibility.hpp>
