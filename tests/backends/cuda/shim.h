// Just enough of CUDA to run the kernels' own text on the host: a block is a few real threads with a barrier.
#include <algorithm>
#include <atomic>
#include <barrier>
#include <bit>
#include <math.h>
#include <thread>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define __shared__ static
using std::max, std::min;

struct Index { unsigned x; };
inline thread_local Index threadIdx, blockIdx;
constexpr Index blockDim{4};
inline std::barrier<>* block_barrier;

inline void __syncthreads() { block_barrier->arrive_and_wait(); }
inline unsigned __float_as_uint(float value) { return std::bit_cast<unsigned>(value); }

inline void atomicMin(unsigned long long* address, unsigned long long value) {
    std::atomic_ref<unsigned long long> cell(*address);
    for (auto old = cell.load(); value < old && !cell.compare_exchange_weak(old, value);) {}
}

// As cuLaunchKernel does, this takes a pointer to each argument and reads it as the kernel's own type.
template <class... Arguments> void launch(void (*kernel)(Arguments...), int blocks, void** arguments) {
    for (int block = 0; block < blocks; ++block) {
        std::barrier<> barrier(blockDim.x);
        block_barrier = &barrier;
        std::vector<std::jthread> threads;
        for (unsigned thread = 0; thread < blockDim.x; ++thread)
            threads.emplace_back([=] {
                threadIdx.x = thread, blockIdx.x = block;
                [&]<std::size_t... I>(std::index_sequence<I...>) {
                    kernel(*static_cast<Arguments*>(arguments[I])...);
                }(std::index_sequence_for<Arguments...>{});
            });
    }
}
