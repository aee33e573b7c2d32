// Move p into the crop's frame and back. Twin of ddfa_rt/backends/cpu/parameters.py, which describes the arguments.
// Like every kernel here: one block a face, and any power of two of threads up to 1024, and constants from the
// preamble in ddfa_rt/backends/cuda/sources.py.

extern "C" __global__ void project(const long long* frames, const float* fits, const float* guide, int mode_count,
                                   int anchor_count, int half_size, float crop_mm, float* transforms, float* states,
                                   float* anchors) {
    const int face = blockIdx.x;
    if (frames[face * RECORD_SIZE] == 0) return;
    const float* p = fits + face * FIT_SIZE;
    float* state = states + face * PARAMETER_COUNT;
    float* points = anchors + face * 3 * anchor_count;

    const float scale = p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + p[3] * p[3];
    const float roll = atan2f(2 * (p[0] * p[3] - p[1] * p[2]), p[0] * p[0] - p[1] * p[1] + p[2] * p[2] - p[3] * p[3]);
    float c = cosf(roll / 2) / sqrtf(scale), s = sinf(roll / 2) / sqrtf(scale);
    if (c * p[0] + s * p[3] < 0) c = -c, s = -s;
    const float w = c * p[0] + s * p[3], x = c * p[1] + s * p[2], y = c * p[2] - s * p[1], z = c * p[3] - s * p[0];
    if (threadIdx.x == 0) {
        float* transform = transforms + face * 4;
        transform[0] = scale * cosf(roll), transform[1] = scale * sinf(roll), transform[2] = p[4], transform[3] = p[5];
        state[0] = w, state[1] = x, state[2] = y, state[3] = z, state[4] = 0, state[5] = 0;
    }
    for (int i = FIRST_IDENTITY + threadIdx.x; i < PARAMETER_COUNT; i += blockDim.x) state[i] = p[i];

    const int identity_count = mode_count - EXPRESSION_COUNT;
    const float zoom = half_size / crop_mm, centre = (half_size - 1) / 2.0f;
    for (int i = threadIdx.x; i < anchor_count; i += blockDim.x) {
        float u = guide[i], v = guide[anchor_count + i], d = guide[2 * anchor_count + i];
#pragma unroll 4
        for (int mode = 0; mode < mode_count; ++mode) {
            const float amount = p[mode < identity_count ? FIRST_IDENTITY + mode : FIRST_EXPRESSION + mode - identity_count];
            const float* move = guide + (1 + mode) * 3 * anchor_count + i;
            u += amount * move[0], v += amount * move[anchor_count], d += amount * move[2 * anchor_count];
        }
        u *= zoom, v *= zoom, d *= zoom;
        points[i] = (w * w + x * x - y * y - z * z) * u + 2 * (x * y - w * z) * v + 2 * (x * z + w * y) * d + centre;
        points[anchor_count + i] = 2 * (x * y + w * z) * u + (w * w - x * x + y * y - z * z) * v + 2 * (y * z - w * x) * d + centre;
        points[2 * anchor_count + i] = 2 * (x * z - w * y) * u + 2 * (y * z + w * x) * v + (w * w - x * x - y * y + z * z) * d;
    }
}

extern "C" __global__ void update(const long long* frames, const float* transforms, const float* states,
                                  const float* changes, float crop_mm, float* fits) {
    const int face = blockIdx.x;
    if (frames[face * RECORD_SIZE] == 0) return;
    const float *transform = transforms + face * 4, *state = states + face * PARAMETER_COUNT, *change = changes + face * CHANGE_SIZE;
    float* p = fits + face * FIT_SIZE;

    for (int i = FIRST_IDENTITY + threadIdx.x; i < PARAMETER_COUNT; i += blockDim.x) {
        const float low = i < FIRST_EXPRESSION ? -IDENTITY_LIMIT : 0.0f, high = i < FIRST_EXPRESSION ? IDENTITY_LIMIT : 1.0f;
        p[i] = fminf(fmaxf(state[i] + change[i], low), high);
    }
    if (threadIdx.x != 0) return;
    const float a = transform[0], b = transform[1], roll = atan2f(b, a), root = sqrtf(hypotf(a, b));
    const float c = root * cosf(roll / 2), s = root * sinf(roll / 2);
    const float w = state[0] + change[0], x = state[1] + change[1], y = state[2] + change[2], z = state[3] + change[3];
    p[0] = c * w - s * z, p[1] = c * x - s * y, p[2] = c * y + s * x, p[3] = c * z + s * w;
    p[4] = transform[2] + crop_mm * (a * change[4] - b * change[5]);
    p[5] = transform[3] + crop_mm * (b * change[4] + a * change[5]);
    const bool finite = fabsf(p[0] + p[1] + p[2] + p[3] + p[4] + p[5] + change[CONFIDENCE]) <= 3.4e38f;
    p[CONFIDENCE] = finite ? 1 / (1 + expf(-change[CONFIDENCE])) : 0.0f;
}
