// The instruction sets for which kernels are built. Include this before any Highway header.
#pragma once

// The kernels are bound by memory, so other x86 levels and SVE would add only build time. The bit after HWY_NEON is
// NEON without AES, which older Highways do not name.
#define HWY_DISABLED_TARGETS (~(HWY_AVX3 | HWY_AVX2 | HWY_NEON | HWY_NEON << 1 | HWY_EMU128 | HWY_SCALAR))

// Every AArch64 processor has NEON, so only x86 chooses at run time.
#ifndef __x86_64__
#define HWY_COMPILE_ONLY_STATIC
#endif

// Highway's assertions are its only calls into its library, which is not linked.
#define HWY_IS_DEBUG_BUILD 0
