"""Rockchip's NPUs: the compiler rknn-toolkit2, and the runtime rknn-toolkit-lite2 for boards."""
