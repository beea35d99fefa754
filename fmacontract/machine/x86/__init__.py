"""Lifts x86 code in AT&T syntax: SSE, AVX, AVX-512, FMA3 and FMA4."""

from fmacontract.machine.x86.calls import lift as lift
