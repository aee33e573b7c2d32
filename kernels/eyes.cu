// Put what a format 2 model's eye network reads into p. Twin of ddfa_rt/backends/cpu/eyes.py, which describes the arguments.

// fmaxf turns NaN into 0.
__device__ inline float share(float value) { return fminf(fmaxf(value, 0.0f), 1.0f); }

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
