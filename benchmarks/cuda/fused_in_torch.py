"""Times the fused kernel's work in PyTorch operations. Reads the output of bench_cuda_kernels on standard input."""

import importlib
import re
import statistics
import sys
import time

TERMS, VALUES, CALLS = 8, 64 << 20, 10

torch = importlib.import_module("torch")  # Not an import statement, so that type checking needs no PyTorch.


def main() -> None:
    found = re.search(rf"^fused {TERMS} float32 bf16>bf16 +([\d.]+) us", sys.stdin.read(), re.M)
    if found is None:
        sys.exit("the input lacks the fused kernel's time")
    terms = [torch.randn(VALUES, device="cuda", dtype=torch.bfloat16) for _ in range(TERMS)]
    total, out = torch.empty(VALUES, device="cuda"), torch.empty_like(terms[0])
    times = []
    for _ in range(6):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            total.copy_(terms[0])
            for term in terms[1:]:
                total.add_(term)
            out.copy_(total)
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / CALLS * 1e6)
    micros = statistics.median(times[1:])
    ratio = micros / float(found[1])
    print(
        f"PyTorch takes {micros:.1f} us, {ratio:.2f}x the fused kernel; target 2x {'met' if ratio >= 2 else 'MISSED'}"
    )


main()
