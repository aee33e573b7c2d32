// Place the face model's points in the image. Twin of ddfa_rt/morphable/points.py, which describes the arguments.

extern "C" __global__ void place(const float* parameters, const float* mean, const signed char* modes, const float* steps,
                                 int count, float* points) {
    const float* p = parameters + blockIdx.x * PARAMETER_COUNT;
    const float w = p[0], x = p[1], y = p[2], z = p[3];
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        float u = mean[3 * i], v = mean[3 * i + 1], d = mean[3 * i + 2];
        for (int mode = 0; mode < IDENTITY_COUNT + EXPRESSION_COUNT; ++mode) {
            const float amount = p[FIRST_IDENTITY + mode] * steps[mode];
            const signed char* move = modes + 3 * (mode * count + i);
            u += amount * move[0], v += amount * move[1], d += amount * move[2];
        }
        float* out = points + 3 * ((long long)blockIdx.x * count + i);
        out[0] = (w * w + x * x - y * y - z * z) * u + 2 * (x * y - w * z) * v + 2 * (x * z + w * y) * d + p[4];
        out[1] = 2 * (x * y + w * z) * u + (w * w - x * x + y * y - z * z) * v + 2 * (y * z - w * x) * d + p[5];
        out[2] = 2 * (x * z - w * y) * u + 2 * (y * z + w * x) * v + (w * w - x * x - y * y + z * z) * d;
    }
}
