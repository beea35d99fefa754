"""Lifts AArch64 scalar and Advanced SIMD code."""

from fmacontract.machine.aarch64.calls import lift as lift
