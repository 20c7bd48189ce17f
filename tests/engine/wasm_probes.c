/* WebAssembly's multiply-adds: alone, and in each lane of a vector whose other lane is easy. */
#include "engine/kernels/vector.h"

__attribute__((export_name("alone"))) float alone(float a, float b, float c) {
    return qp_fma(a, b, c);
}

__attribute__((export_name("in_lane"))) float in_lane(float a, float b, float c, int lane) {
    float bs[QP_LANES] = {0}, cs[QP_LANES] = {0};
    bs[lane] = b, cs[lane] = c;
    qp_store(cs, qp_lanes_fma(a, qp_load(bs, QP_LANES), qp_load(cs, QP_LANES)), QP_LANES);
    return cs[lane];
}
