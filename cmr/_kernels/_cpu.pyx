"""Ask the processor which instruction sets it runs."""

cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__)
    #define CMR_HAS(feature) __builtin_cpu_supports(feature)
    #else
    #define CMR_HAS(feature) 0
    #endif
    #define CMR_AVX2 (CMR_HAS("avx2") && CMR_HAS("fma") && CMR_HAS("bmi2") && CMR_HAS("popcnt"))
    #define CMR_AVX512 (CMR_AVX2 && CMR_HAS("avx512f") && CMR_HAS("avx512dq") \
                        && CMR_HAS("avx512bw") && CMR_HAS("avx512vl"))
    """
    const bint CMR_AVX2
    const bint CMR_AVX512


def supported():
    """Names of the instruction sets that this processor runs, fastest first."""
    runs = {"avx512": CMR_AVX512, "avx2": CMR_AVX2, "baseline": True}
    return [name for name in runs if runs[name]]
