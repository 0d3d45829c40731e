// sppark's MSM and NTT on data that is already on the device.

#include <cuda.h>

#include <chrono>

#include <ff/bls12-381-fp2.hpp>
#include <ec/jacobian_t.hpp>
#include <ec/xyzz_t.hpp>

#define SPPARK_DONT_INSTANTIATE_TEMPLATES
#include <msm/pippenger.cuh>
#include <ntt/ntt.cuh>

// The scalars of xtask's `primitives::scalar`: SplitMix64's outputs as Montgomery limbs, cut to 254 bits.
__global__ void generate_limbs(uint64_t* limbs) {
    size_t index = size_t(blockIdx.x) * blockDim.x + threadIdx.x;
    uint64_t z = (index + 1) * 0x9e3779b97f4a7c15;
    z = (z ^ (z >> 30)) * 0xbf58476d1ce4e5b9;
    z = (z ^ (z >> 27)) * 0x94d049bb133111eb;
    limbs[index] = (z ^ (z >> 31)) >> (index % 4 == 3 ? 2 : 0);
}

static void generate_scalars(const gpu_t& gpu, dev_ptr_t<fr_t>& scalars) {
    generate_limbs<<<scalars.size() / 64, 256, 0, gpu>>>(reinterpret_cast<uint64_t*>(scalars.data()));
    CUDA_OK(cudaGetLastError());
    gpu.sync();
}

template <class Work>
static double seconds_of(const gpu_t& gpu, Work work) {
    auto start = std::chrono::steady_clock::now();
    work();
    gpu.sync();
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

template <class Work>
static RustError catching(Work work) {
    try {
        work(select_gpu(0));
        return RustError{cudaSuccess};
    } catch (const cuda_error& error) {
        return RustError{error.code(), error.what()};
    }
}

// The points are `tile`, repeated. Each run leaves its time and its sum.
template <class Field>
static RustError time_msm(const void* tile, size_t tile_len, size_t len, size_t runs, double* seconds, void* sums) {
    using point_t = jacobian_t<Field>;
    using bucket_t = xyzz_t<Field>;
    using affine_t = typename bucket_t::affine_t;
    return catching([&](const gpu_t& gpu) {
        dev_ptr_t<affine_t> points{len};
        dev_ptr_t<fr_t> scalars{len};
        gpu.HtoD(points.data(), tile, std::min(tile_len, len));
        for (size_t filled = tile_len; filled < len; filled *= 2)
            CUDA_OK(cudaMemcpyAsync(points.data() + filled, points.data(), filled * sizeof(affine_t),
                                    cudaMemcpyDeviceToDevice, gpu));
        generate_scalars(gpu, scalars);

        msm_t<bucket_t, point_t, affine_t, fr_t> msm{nullptr, len};
        for (size_t run = 0; run < runs; run++)
            seconds[run] = seconds_of(gpu, [&] {
                RustError error = msm.invoke(static_cast<point_t*>(sums)[run], points, len, scalars, true);
                if (error.code != 0) throw cuda_error{error.code, error.message ? error.message : "the MSM failed"};
            });
    });
}

extern "C" RustError::by_value time_msm_g1(const void* tile, size_t tile_len, size_t len, size_t runs,
                                           double* seconds, void* sums) {
    return time_msm<fp_t>(tile, tile_len, len, runs, seconds, sums);
}

extern "C" RustError::by_value time_msm_g2(const void* tile, size_t tile_len, size_t len, size_t runs,
                                           double* seconds, void* sums) {
    return time_msm<fp2_t>(tile, tile_len, len, runs, seconds, sums);
}

// Forward, with bit-reversed output. Each run leaves its time and its last value.
extern "C" RustError::by_value time_ntt(uint32_t log_len, size_t runs, double* seconds, fr_t* last_values) {
    return catching([&](const gpu_t& gpu) {
        dev_ptr_t<fr_t> values{size_t(1) << log_len};
        for (size_t run = 0; run < runs; run++) {
            generate_scalars(gpu, values);
            seconds[run] = seconds_of(gpu, [&] {
                NTT::Base_dev_ptr(gpu, values, log_len, NTT::InputOutputOrder::NR, NTT::Direction::forward,
                                  NTT::Type::standard);
            });
            gpu.DtoH(&last_values[run], values.data() + values.size() - 1, 1);
            gpu.sync();
        }
    });
}
