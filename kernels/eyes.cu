// Aim a crop at each eye, and put what is read there into p. Twin of ddfa_rt/backends/cpu/eyes.py, which describes the arguments.

// fmaxf turns NaN into 0.
__device__ inline float share(float value) { return fminf(fmaxf(value, 0.0f), 1.0f); }

extern "C" __global__ void locate_eyes(const long long* frames, const float* fits, const float* guide, int mode_count,
                                       long long* eye_frames, float* eye_transforms) {
    __shared__ float sums[6][MOST_THREADS];
    const int face = blockIdx.x, thread = threadIdx.x;
    const long long* frame = frames + face * RECORD_SIZE;
    const float* p = fits + face * FIT_SIZE;

    for (int k = 0; k < 6; ++k) sums[k][thread] = 0;
    for (int mode = thread; mode < mode_count; mode += blockDim.x)
        for (int k = 0; k < 6; ++k) sums[k][thread] += p[FIRST_IDENTITY + mode] * guide[6 * (1 + mode) + k];
    __syncthreads();
    for (int half = blockDim.x / 2; half > 0; half /= 2) {
        if (thread < half)
            for (int k = 0; k < 6; ++k) sums[k][thread] += sums[k][thread + half];
        __syncthreads();
    }
    if (thread >= 2) return;

    const int eye = thread;
    const float u = guide[3 * eye] + sums[3 * eye][0], v = guide[3 * eye + 1] + sums[3 * eye + 1][0];
    const float d = guide[3 * eye + 2] + sums[3 * eye + 2][0];
    const float w = p[0], x = p[1], y = p[2], z = p[3], scale = w * w + x * x + y * y + z * z;
    const float roll = atan2f(2 * (w * z - x * y), w * w - x * x + y * y - z * z);
    long long* record = eye_frames + (2 * face + eye) * RECORD_SIZE;
    float* transform = eye_transforms + (2 * face + eye) * 4;
    for (int i = 0; i < RECORD_SIZE; ++i) record[i] = frame[i];
    transform[0] = scale * cosf(roll), transform[1] = scale * sinf(roll);
    transform[2] = (w * w + x * x - y * y - z * z) * u + 2 * (x * y - w * z) * v + 2 * (x * z + w * y) * d + p[4];
    transform[3] = 2 * (x * y + w * z) * u + (w * w - x * x + y * y - z * z) * v + 2 * (y * z - w * x) * d + p[5];
    if (eye && frame[0] != 0) {
        const long long across = frame[4] + frame[6];
        record[0] = frame[0] + across * frame[2], record[2] = -frame[2];
        transform[1] = -transform[1], transform[2] = across - transform[2];
    }
}

extern "C" __global__ void update_eyes(const long long* frames, const float* readings, float* fits) {
    const int face = blockIdx.x;
    if (threadIdx.x != 0 || frames[face * RECORD_SIZE] == 0) return;
    float* p = fits + face * FIT_SIZE;
    const float turned = 2 * (p[1] * p[3] - p[0] * p[2]) / (p[0] * p[0] + p[1] * p[1] + p[2] * p[2] + p[3] * p[3]);
    const int lids[] = {BLINK, SQUINT, WIDE};
    float leftwards = 0, downwards = 0, total = 1e-6f;
    for (int eye = 0; eye < 2; ++eye) {
        const float *own = readings + (2 * face + eye) * READINGS, *other = readings + (2 * face + 1 - eye) * READINGS;
        const int side = 1 - 2 * eye;
        const float hidden = share((side * turned - HIDING) / (HIDDEN - HIDING));
        for (int i = 0; i < 3; ++i) {
            const float value = own[i] + hidden * (other[i] - own[i]);
            p[lids[i] + eye] = share(lids[i] == BLINK ? 1.1f / (1 + expf(-value)) - 0.05f : value);
        }
        const float weight = (1 - hidden) * (1.05f - p[BLINK + eye]);
        leftwards += weight * side * own[3], downwards += weight * own[4], total += weight;
    }
    for (int eye = 0; eye < 2; ++eye) {
        const float outwards = (1 - 2 * eye) * leftwards / total, down = downwards / total;
        p[OUT + eye] = share(outwards), p[IN + eye] = share(-outwards), p[DOWN + eye] = share(down), p[UP + eye] = share(-down);
    }
}
