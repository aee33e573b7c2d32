// Z-buffer each face's normalised coordinate code. Twin of ddfa_rt/backends/cpu/pncc.py, which describes the arguments.
// Triangles race for each pixel with a key of depth and number; then each pixel shades the triangle that won.

constexpr float COORDINATE_LIMIT = 1e6f;
constexpr unsigned long long NO_TRIANGLE = ~0ull;

struct Triangle {
    int a, b, c;
    float ax, ay, bx, by, cx, cy, area;

    __device__ Triangle(const int* corners, const float* xs, const float* ys)
        : a(corners[0]), b(corners[1]), c(corners[2]), ax(xs[a]), ay(ys[a]), bx(xs[b]), by(ys[b]), cx(xs[c]), cy(ys[c]),
          area((by - ay) * (cx - ax) - (bx - ax) * (cy - ay)) {}

    // False for NaN too.
    __device__ bool drawn() const {
        return area > 1e-6f && fabsf(ax) + fabsf(ay) + fabsf(bx) + fabsf(by) + fabsf(cx) + fabsf(cy) < COORDINATE_LIMIT;
    }

    __device__ void weigh(int column, int row, float& wa, float& wb, float& wc) const {
        const float dx = column - ax, dy = row - ay;
        wb = (dy * (cx - ax) - dx * (cy - ay)) / area;
        wc = (dx * (by - ay) - dy * (bx - ax)) / area;
        wa = 1 - wb - wc;
    }
};

// Bits that sort as the numbers do.
__device__ inline unsigned long long ordered(float value) {
    const unsigned int bits = __float_as_uint(value);
    return bits >> 31 ? ~bits : bits | 0x80000000u;
}

extern "C" __global__ void pncc(const long long* frames, const float* anchors, const int* triangles, const float* codes,
                                int anchor_count, int triangle_count, int half_size, unsigned long long* depths,
                                unsigned char* stacks) {
    const int face = blockIdx.x, pixels = half_size * half_size;
    if (frames[face * RECORD_SIZE] == 0) return;
    const float *xs = anchors + face * 3 * anchor_count, *ys = xs + anchor_count, *zs = ys + anchor_count;
    unsigned long long* depth = depths + face * pixels;
    float wa, wb, wc;

    for (int i = threadIdx.x; i < pixels; i += blockDim.x) depth[i] = NO_TRIANGLE;
    __syncthreads();

    for (int number = threadIdx.x; number < triangle_count; number += blockDim.x) {
        const Triangle t(triangles + 3 * number, xs, ys);
        if (!t.drawn()) continue;
        const int x0 = max(int(ceilf(fminf(fminf(t.ax, t.bx), t.cx))), 0);
        const int y0 = max(int(ceilf(fminf(fminf(t.ay, t.by), t.cy))), 0);
        const int x1 = min(int(floorf(fmaxf(fmaxf(t.ax, t.bx), t.cx))), half_size - 1);
        const int y1 = min(int(floorf(fmaxf(fmaxf(t.ay, t.by), t.cy))), half_size - 1);
        for (int row = y0; row <= y1; ++row)
            for (int column = x0; column <= x1; ++column) {
                t.weigh(column, row, wa, wb, wc);
                const float z = wa * zs[t.a] + wb * zs[t.b] + wc * zs[t.c];
                if (fminf(fminf(wa, wb), wc) >= -1e-4f && z < 1e30f)
                    atomicMin(depth + row * half_size + column, ordered(z) << 32 | number);
            }
    }
    __syncthreads();

    for (int i = threadIdx.x; i < pixels; i += blockDim.x) {
        unsigned char* out = stacks + (face * pixels + i) * STACK_CHANNELS;
        out[4] = INSIDE_CROP, out[5] = out[6] = out[7] = INPUT_ZERO;
        if (depth[i] == NO_TRIANGLE) continue;
        const Triangle t(triangles + 3 * (depth[i] & 0xFFFFFFFFull), xs, ys);
        t.weigh(i % half_size, i / half_size, wa, wb, wc);
        for (int k = 0; k < 3; ++k) out[5 + k] = int(wa * codes[3 * t.a + k] + wb * codes[3 * t.b + k] + wc * codes[3 * t.c + k]);
    }
}
