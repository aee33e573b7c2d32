// Bend the mesh through a fit's landmarks and irises. Twin of ddfa_rt/morphable/bending.py, which describes the arguments.

extern "C" __global__ void bend(const float* targets, const int* pins, const float* pin_weights, const signed char* reach,
                                int count, float* points) {
    __shared__ float misses[3 * PINS];
    const float* target = targets + (long long)blockIdx.x * 3 * PINS;
    float* mesh = points + (long long)blockIdx.x * 3 * count;
    if (!(fabsf(target[0]) >= 0)) return;
    for (int i = threadIdx.x; i < 3 * PINS; i += blockDim.x) {
        const int first = i / 3 * 3, axis = i % 3;
        float miss = target[i];
        for (int corner = 0; corner < 3; ++corner) miss -= pin_weights[first + corner] * mesh[3 * pins[first + corner] + axis];
        misses[i] = miss * BENDING_STEP;
    }
    __syncthreads();
    for (int i = threadIdx.x; i < count; i += blockDim.x) {
        float x = 0, y = 0, z = 0;
        for (int pin = 0; pin < PINS; ++pin) {
            const float share = reach[pin * count + i];
            x += share * misses[3 * pin], y += share * misses[3 * pin + 1], z += share * misses[3 * pin + 2];
        }
        mesh[3 * i] += x, mesh[3 * i + 1] += y, mesh[3 * i + 2] += z;
    }
}
