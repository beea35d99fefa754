"""Lifts AArch64 scalar and Advanced SIMD code."""

from fmacontract.backends.aarch64.calls import lift as lift
